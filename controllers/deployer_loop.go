package controllers

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/target"
)

// deployerDelay lets the other targets of a Kustomization be freed first.
const deployerDelay = 250 * time.Millisecond

// wakeDeployer follows the removal of a claim, which may be what has kept the
// target's Kustomization failing.
func (c *controller) wakeDeployer(t *target.Target) {
	if origin := t.Origin(); origin.Kind == target.Kustomization {
		c.deployers.addAfter(origin.NamespacedName, deployerDelay)
	}
}

// reconcileDeployer spares a failing Kustomization the wait for its retry. It
// is a courtesy, so it never fails.
func (c *controller) reconcileDeployer(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	k, err := flux.Get(ctx, c.Client, req.NamespacedName)
	if err == nil && !k.Ready && !k.Suspended {
		if err = flux.RequestReconcile(ctx, c.Client, req.NamespacedName); err == nil {
			log.FromContext(ctx).Info("Asked the failing Kustomization to reconcile")
		}
	}
	if client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Info("Cannot ask the Kustomization to reconcile; it will at its own interval", "cause", err.Error())
	}
	return reconcile.Result{}, nil
}
