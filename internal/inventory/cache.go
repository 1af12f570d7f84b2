package inventory

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// Page sizes. A CRD can be a megabyte of JSON, and ten times that decoded.
const (
	targetPageSize = 10
	otherPageSize  = 100
)

// CacheOptions returns options under which a cache's memory does not depend on
// the size of the objects that it watches, not even at start-up.
func CacheOptions(health *Health) cache.Options {
	return cache.Options{
		DefaultTransform: shrink,
		NewInformer: func(lw toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			pageSize := int64(otherPageSize)
			if _, isTarget := example.(*unstructured.Unstructured); isTarget {
				pageSize = targetPageSize
			}
			list, state := listInPages(toolscache.ToListerWithContext(lw), pageSize), &watchHealth{}
			return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
				ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
					all, err := list(ctx, options)
					if err != nil {
						health.report(state, err)
					}
					return all, err
				},
				WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
					w, err := toolscache.ToWatcherWithContext(lw).WatchWithContext(ctx, options)
					health.report(state, err)
					return w, err
				},
			}, example, resync, indexers)
		},
	}
}

// shrink keeps what is needed of a watched object.
func shrink(object any) (any, error) {
	switch o := object.(type) {
	case *unstructured.Unstructured:
		return target.From(o)
	case *metav1.PartialObjectMetadata:
		// A Secret's last-applied-configuration annotation repeats its data.
		return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace: o.Namespace, Name: o.Name, ResourceVersion: o.ResourceVersion,
		}}, nil
	case *v1alpha1.CAInjection:
		slim := *o
		slim.ManagedFields, slim.Status = nil, v1alpha1.CAInjectionStatus{}
		return &slim, nil
	}
	return object, nil
}

// listInPages serves API servers that cannot stream a list. An informer would
// hold the whole list before it shrinks one item, and asks for version 0, at
// which the API server ignores the page size.
func listInPages(lister toolscache.ListerWithContext, pageSize int64) toolscache.ListWithContextFunc {
	return func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		all := &internalversion.List{}
		options := metav1.ListOptions{Limit: pageSize}
		for {
			page, err := lister.ListWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			err = meta.EachListItem(page, func(item runtime.Object) error {
				slim, err := shrink(item)
				if object, ok := slim.(runtime.Object); ok && err == nil {
					all.Items = append(all.Items, object)
				}
				return err
			})
			if err != nil {
				return nil, err
			}
			list, err := meta.ListAccessor(page)
			if err != nil {
				return nil, err
			}
			if options.Continue = list.GetContinue(); options.Continue == "" {
				all.ResourceVersion = list.GetResourceVersion()
				return all, nil
			}
		}
	}
}
