// Package fluxsync spares a failing Kustomization the wait for its retry, once
// the claim that may have blocked it is gone.
package fluxsync

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/internal/flux"
)

// Reconciler has no state.
type Reconciler struct {
	Client client.Client
}

// Reconcile asks one Kustomization to reconcile. It is a courtesy, so it never fails.
func (r *Reconciler) Reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	k, err := flux.Get(ctx, r.Client, key)
	if err == nil && !k.Ready && !k.Suspended {
		if err = flux.RequestReconcile(ctx, r.Client, key); err == nil {
			log.FromContext(ctx).Info("Asked the failing Kustomization to reconcile")
		}
	}
	if client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Info("Cannot ask the Kustomization to reconcile; it will at its own interval", "cause", err.Error())
	}
	return reconcile.Result{}, nil
}
