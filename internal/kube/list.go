package kube

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// commandPageSize is small, since a CRD can be a megabyte of JSON, and ten times that decoded.
const commandPageSize = 40

// Each visits the items of a list page by page. It is given an empty list of their kind.
func Each[T runtime.Object](ctx context.Context, c client.Reader, empty client.ObjectList, visit func(T) error, options ...client.ListOption) error {
	pages := pager.ListPager{PageSize: commandPageSize, PageFn: func(ctx context.Context, paging metav1.ListOptions) (runtime.Object, error) {
		page, _ := empty.DeepCopyObject().(client.ObjectList)
		err := c.List(ctx, page, append(slices.Clone(options), client.Limit(paging.Limit), client.Continue(paging.Continue))...)
		return page, err
	}}
	// An item that is kept must not keep its page in memory.
	return pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		typed, _ := item.(T)
		return visit(typed)
	})
}

// EachTarget visits the targets of a kind.
func EachTarget(ctx context.Context, c client.Reader, kind *target.Kind, selector labels.Selector, visit func(*target.Target)) error {
	if kind.Keyed {
		consents, _ := labels.NewRequirement(v1alpha1.InjectKeyLabel, selection.Exists, nil) // the key is valid
		selector = selector.Add(*consents)
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GVK())
	return Each(ctx, c, list, func(u *unstructured.Unstructured) error {
		t, err := kind.From(u)
		if err == nil {
			visit(t)
		}
		return err
	}, client.MatchingLabelsSelector{Selector: selector})
}

// EachCAInjection visits those of a namespace, or of all. A cluster without the CRD has none.
func EachCAInjection(ctx context.Context, c client.Reader, namespace string, visit func(*v1alpha1.CAInjection)) error {
	return client.IgnoreNotFound(Each(ctx, c, &v1alpha1.CAInjectionList{}, func(obj *v1alpha1.CAInjection) error {
		visit(obj)
		return nil
	}, client.InNamespace(namespace)))
}
