// Package fluxsync spares a failing Kustomization or HelmRelease the wait for its
// retry, if it has one left, once the claim that may have blocked it is gone.
package fluxsync

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/target"
)

// Reconciler has no state.
type Reconciler struct {
	Client client.Client
}

// Reconcile asks one deployer to reconcile. It tries again after an error that
// may pass, since a stalled HelmRelease never would by itself.
func (r *Reconciler) Reconcile(ctx context.Context, origin target.Origin) (reconcile.Result, error) {
	switch asked, err := flux.Wake(ctx, r.Client, origin); {
	case asked:
		log.FromContext(ctx).Info("Asked the failing " + origin.Kind + " to reconcile")
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		log.FromContext(ctx).Info("Cannot ask the "+origin.Kind+" to reconcile", "cause", err.Error(), "command", flux.WakeCommand(origin))
	case errors.Is(ctx.Err(), context.Canceled): // the process is ending
	default:
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{}, nil
}
