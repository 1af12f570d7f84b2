package target

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PageSize is small, since a CRD can be a megabyte of JSON, and ten times that decoded.
const PageSize = 10

// Get reads a target from the API server.
func Get(ctx context.Context, c client.Reader, ref Ref) (*Target, error) {
	u := ref.Kind.New()
	if err := c.Get(ctx, client.ObjectKey{Name: ref.Name}, u); err != nil {
		return nil, err
	}
	return From(u)
}

// Each visits the targets of a kind page by page.
func Each(ctx context.Context, c client.Reader, kind *Kind, selector labels.Selector, visit func(*Target)) error {
	pages := pager.ListPager{PageSize: PageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(kind.GVK())
		return page, c.List(ctx, page, &client.ListOptions{Limit: options.Limit, Continue: options.Continue, LabelSelector: selector})
	}}
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		u, _ := item.(*unstructured.Unstructured)
		t, err := From(u)
		if err == nil {
			visit(t)
		}
		return err
	})
}
