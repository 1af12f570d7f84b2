package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// pageSize is for lists of whole objects, which must fit into the memory limit of a pod however large they are.
	pageSize = 10
	// metadataPageSize is for lists without data.
	metadataPageSize = 100
)

// CacheOptions returns options under which a cache's memory does not depend on
// the size of the objects that it watches, not even at start-up.
func CacheOptions(c rest.Interface, kinds target.Kinds, health *Health) cache.Options {
	transform := func(object any) (any, error) { return shrink(kinds, object) }
	return cache.Options{
		DefaultTransform: transform,
		NewInformer: func(lw toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			if u, isTarget := example.(*unstructured.Unstructured); isTarget {
				lw = forTargets(lw, c, kinds.Named(u.GetKind()))
			}
			size := int64(pageSize)
			if _, isMetadata := example.(*metav1.PartialObjectMetadata); isMetadata {
				size = metadataPageSize
			}
			list, state := listInPages(toolscache.ToListerWithContext(lw), size, transform), &watchHealth{}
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

// forTargets adapts the list and watch of a kind of target.
func forTargets(lw toolscache.ListerWatcher, c rest.Interface, kind *target.Kind) toolscache.ListerWatcher {
	if kind.Keyed {
		return onlyLabelled(lw)
	}
	return &toolscache.ListWatch{
		ListWithContextFunc: toolscache.ToListerWithContext(lw).ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return watchTargets(ctx, c, kind, options)
		},
	}
}

// onlyLabelled is for the targets of a Keyed kind. A selector of the cache would also hold for the watch of sources, which has the same kinds.
func onlyLabelled(lw toolscache.ListerWatcher) toolscache.ListerWatcher {
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = v1alpha1.InjectKeyLabel
			return toolscache.ToListerWithContext(lw).ListWithContext(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = v1alpha1.InjectKeyLabel
			return toolscache.ToWatcherWithContext(lw).WatchWithContext(ctx, options)
		},
	}
}

// listInPages serves API servers that cannot stream a list. An informer would
// hold the whole list before it shrinks one item, and asks for version 0, at
// which the API server ignores the page size.
func listInPages(lister toolscache.ListerWithContext, size int64, transform toolscache.TransformFunc) toolscache.ListWithContextFunc {
	pages := pager.ListPager{PageSize: size, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := lister.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		return shrinkPage(page, transform)
	}}
	return func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		all, _, err := pages.List(ctx, metav1.ListOptions{})
		return all, err
	}
}

func shrinkPage(page runtime.Object, transform toolscache.TransformFunc) (runtime.Object, error) {
	list, err := meta.ListAccessor(page)
	if err != nil {
		return nil, err
	}
	shrunk := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: list.GetResourceVersion(), Continue: list.GetContinue()}}
	return shrunk, meta.EachListItem(page, func(item runtime.Object) error {
		slim, err := transform(item)
		if object, ok := slim.(runtime.Object); ok && err == nil {
			shrunk.Items = append(shrunk.Items, object)
		}
		return err
	})
}
