package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/informer"
	"cagraft.dev/cagraft/internal/probe"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/targetcache"
)

// watch connects the informers to the router. The function that it returns
// tells whether their first lists have been handled.
func watch(ctx context.Context, informers cache.Informers, r *router, targets *targetcache.Cache) (func() bool, error) {
	handlers := map[client.Object]toolscache.ResourceEventHandler{
		&v1alpha1.CAInjection{}: onChange(r.caInjectionChanged),
	}
	for _, kind := range target.BuiltIn {
		handlers[kind.New()] = onTargetChange(targets)
	}
	for _, resource := range source.Resources() {
		if !resource.Optional {
			metadata := &metav1.PartialObjectMetadata{}
			metadata.SetGroupVersionKind(resource.GroupVersionKind)
			handlers[metadata] = onSourceChange(r, resource)
		}
	}

	var registrations []toolscache.ResourceEventHandlerRegistration
	for example, handler := range handlers {
		informer, err := informers.GetInformer(ctx, example, cache.BlockUntilSynced(false))
		if err != nil {
			return nil, fmt.Errorf("cannot watch %T: %w", example, err)
		}
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return nil, fmt.Errorf("cannot watch %T: %w", example, err)
		}
		registrations = append(registrations, registration)
	}
	return func() bool {
		return !slices.ContainsFunc(registrations, func(r toolscache.ResourceEventHandlerRegistration) bool { return !r.HasSynced() })
	}, nil
}

// onChange calls changed with nil as old for a new object, and as current for
// a deleted one.
func onChange[T any](changed func(old, current *T)) toolscache.ResourceEventHandler {
	typed := func(object any) *T {
		if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		t, _ := object.(*T)
		return t
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(current any) { changed(nil, typed(current)) },
		UpdateFunc: func(old, current any) { changed(typed(old), typed(current)) },
		DeleteFunc: func(old any) { changed(typed(old), nil) },
	}
}

func onTargetChange(targets *targetcache.Cache) toolscache.ResourceEventHandler {
	return onChange(func(old, current *target.Target) {
		if current == nil {
			targets.Forget(old.Ref())
		} else {
			targets.Observe(current)
		}
	})
}

func onSourceChange(r *router, resource *source.Resource) toolscache.ResourceEventHandler {
	return onChange(func(old, current *metav1.PartialObjectMetadata) {
		r.sourceChanged(source.Ref{Resource: resource, ObjectKey: client.ObjectKeyFromObject(cmp.Or(current, old))})
	})
}

// watchServers returns a function that starts the watch of Services or EndpointSlices, unless it runs.
func watchServers(r *router, newCache func(cache.Options) (cache.Cache, error)) func(context.Context, schema.GroupVersionKind) {
	watches := map[schema.GroupVersionKind]*informer.Optional{}
	for _, kind := range []schema.GroupVersionKind{probe.Service, probe.EndpointSlice} {
		watches[kind] = &informer.Optional{Kind: kind, NewCache: newCache}
	}
	handler := onChange(func(old, current *metav1.PartialObjectMetadata) {
		o := cmp.Or(current, old)
		r.serviceChanged(client.ObjectKey{Namespace: o.Namespace, Name: cmp.Or(o.Labels[discoveryv1.LabelServiceName], o.Name)})
	})
	return func(ctx context.Context, kind schema.GroupVersionKind) {
		if err := watches[kind].Ensure(ctx, handler); err != nil {
			log.FromContext(ctx).Info("Cannot watch kind "+kind.Kind+", so new endpoints are probed only at the interval", "cause", err.Error())
		}
	}
}

// optionalWatches are those of the resources that a cluster may lack.
type optionalWatches map[*source.Resource]*informer.Optional

func newOptionalWatches(newCache func(cache.Options) (cache.Cache, error)) optionalWatches {
	watches := optionalWatches{}
	for _, resource := range source.Resources() {
		if resource.Optional {
			watches[resource] = &informer.Optional{Kind: resource.GroupVersionKind, NewCache: newCache}
		}
	}
	return watches
}

// definedBy returns the resource of a CRD, or nil for any other target.
func (w optionalWatches) definedBy(ref target.Ref) *source.Resource {
	for resource := range w {
		if ref == (target.Ref{Kind: target.CRD, Name: resource.CRD}) {
			return resource
		}
	}
	return nil
}

// ensureWatch starts an optional watch when a source first needs it, so that
// cagraft runs without cert-manager.
func (r *router) ensureWatch(ctx context.Context, resource *source.Resource) error {
	if crd, _ := r.store.Target(target.Ref{Kind: target.CRD, Name: resource.CRD}); crd == nil && resource.CRD != "" {
		return source.ErrNoCRD
	}
	return r.optional[resource].Ensure(ctx, onSourceChange(r, resource))
}
