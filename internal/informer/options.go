// Package informer makes informers that keep little, and tell when they fail.
package informer

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"cagraft.dev/cagraft/internal/target"
)

// metadataPageSize is for lists without data. Whole objects can be large.
const metadataPageSize = 100

// CacheOptions returns options under which a cache's memory does not depend on
// the size of the objects that it watches, not even at start-up.
func CacheOptions(health *Health) cache.Options {
	return cache.Options{
		DefaultTransform: shrink,
		NewInformer: func(lw toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			pageSize := int64(target.PageSize)
			if _, isMetadata := example.(*metav1.PartialObjectMetadata); isMetadata {
				pageSize = metadataPageSize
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

// listInPages serves API servers that cannot stream a list. An informer would
// hold the whole list before it shrinks one item, and asks for version 0, at
// which the API server ignores the page size.
func listInPages(lister toolscache.ListerWithContext, pageSize int64) toolscache.ListWithContextFunc {
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := lister.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		return shrinkPage(page)
	}}
	return func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		all, _, err := pages.List(ctx, metav1.ListOptions{})
		return all, err
	}
}

func shrinkPage(page runtime.Object) (runtime.Object, error) {
	list, err := meta.ListAccessor(page)
	if err != nil {
		return nil, err
	}
	shrunk := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: list.GetResourceVersion(), Continue: list.GetContinue()}}
	return shrunk, meta.EachListItem(page, func(item runtime.Object) error {
		slim, err := shrink(item)
		if object, ok := slim.(runtime.Object); ok && err == nil {
			shrunk.Items = append(shrunk.Items, object)
		}
		return err
	})
}
