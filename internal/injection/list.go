package injection

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// Each visits the CAInjections of a namespace, or of all, page by page. A
// cluster without the CRD has none.
func Each(ctx context.Context, c client.Reader, namespace string, visit func(*v1alpha1.CAInjection)) error {
	pages := pager.ListPager{PageSize: target.PageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page := &v1alpha1.CAInjectionList{}
		return page, c.List(ctx, page, client.InNamespace(namespace), client.Limit(options.Limit), client.Continue(options.Continue))
	}}
	return client.IgnoreNotFound(pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		obj, _ := item.(*v1alpha1.CAInjection)
		visit(obj)
		return nil
	}))
}
