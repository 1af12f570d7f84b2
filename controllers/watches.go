package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
)

// watch connects the informers to the state. The function that it returns
// tells whether their first lists have been handled.
func watch(ctx context.Context, informers cache.Informers, shared *state.State, o Options) (func() bool, error) {
	handlers := map[client.Object]toolscache.ResourceEventHandler{
		&v1alpha1.CAInjection{}: onCAInjectionChange(shared, o.TrustedNamespaces),
	}
	for _, kind := range o.Kinds {
		if !kind.Optional {
			handlers[kind.New()] = kube.OnChange(shared.Watched)
		}
	}
	for _, resource := range o.Resources {
		handlers[resource.Metadata()] = resource.OnChange(shared.Objects.Publish)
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

func onCAInjectionChange(shared *state.State, trustedNamespaces []string) toolscache.ResourceEventHandler {
	return kube.OnChange(func(old, current *kube.CachedInjection) {
		key := state.KeyOf(cmp.Or(current, old))
		switch {
		case current == nil:
			shared.SetInjection(key, nil)
		case old == nil || state.VersionOf(old) != state.VersionOf(current):
			shared.SetInjection(key, state.Compile(&current.CAInjection, trustedNamespaces))
		default:
			shared.Edits.Publish(state.Change[state.Key, *kube.CachedInjection]{Key: key, Old: old, Current: current})
		}
	})
}
