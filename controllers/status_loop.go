package controllers

import (
	"context"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/fluxcd/pkg/runtime/patch"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/ssa"
)

const (
	// statusDelay gathers the outcomes of many targets into one pass.
	statusDelay = 50 * time.Millisecond
	// progressAfter is how long a status waits for pending writes before it
	// says so. Most are done sooner, and cause a single update.
	progressAfter = 10 * time.Second
)

// reconcileStatus reports on one CAInjection.
func (c *controller) reconcileStatus(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	key := req.NamespacedName
	in := c.roster.get(key)
	switch {
	case in == nil:
		c.pendingSince.delete(key)
		c.matches.targets.delete(key)
		c.disputed.delete(key)
		c.problems.delete(key)
		c.news.take(key)
		metrics.Forget(key)
		return reconcile.Result{}, nil
	case in.suspended:
		c.pendingSince.delete(key)
		return reconcile.Result{}, c.updateStatus(ctx, in, setSuspended)
	case in.resolved() == nil:
		return reconcile.Result{}, nil // the bundle loop wakes us
	}

	since, waiting := c.pendingSince.get(key)
	if !waiting {
		since = time.Now()
	}
	wait := progressAfter - time.Since(since)
	res, r := in.resolved(), c.report(in, wait > 0)
	if wait > 0 && (r.pending > 0 || r.issuing) {
		c.pendingSince.set(key, since)
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	c.pendingSince.delete(key)

	if in.annotation() {
		c.reportAnnotation(ctx, in, r)
		return reconcile.Result{}, nil
	}
	var result reconcile.Result
	err := c.updateStatus(ctx, in, func(obj *v1alpha1.CAInjection) {
		if stored := obj.Status.Bundle; !equality.Semantic.DeepEqual(stored, res.stored) && !equality.Semantic.DeepEqual(stored, res.state.Status()) {
			c.bundles.add(key) // another replica may know newer sources
			return
		}
		if stillReady(obj, res, r) {
			obj.Status.Bundle, result.RequeueAfter = res.state.Status(), progressAfter
			return
		}
		result.RequeueAfter = c.setContested(obj, res, r)
		setStatus(obj, res, r)
	})
	if err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

// stillReady reports whether writes are pending only because the sources keep
// changing. Ready does not flap for that, but the retiring CAs must be saved.
func stillReady(obj *v1alpha1.CAInjection, res *resolution, r report) bool {
	return r.pending > 0 && r.totals.Failed == 0 && r.sourceErr == nil && time.Since(res.since) < progressAfter &&
		obj.Status.ObservedGeneration == obj.Generation && conditions.IsReady(obj) && res.request == obj.Status.LastHandledReconcileAt
}

func (c *controller) updateStatus(ctx context.Context, in *injection, set func(*v1alpha1.CAInjection)) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	before, err := c.fetch(ctx, in)
	if before == nil {
		return err
	}
	after := before.DeepCopy()
	set(after)
	metrics.Status(after)
	if !equality.Semantic.DeepEqual(before.Status, after.Status) {
		if err := c.patchStatus(ctx, before, after); err != nil {
			return fmt.Errorf("cannot update the status: %w", err)
		}
	}
	c.announce(ctx, in, before, after)
	return nil
}

// patchStatus hands Flux's helper unstructured objects. A typed one gets its
// conditions patched first, and would for a moment be Ready beside the old
// generation and bundle.
func (c *controller) patchStatus(ctx context.Context, before, after *v1alpha1.CAInjection) error {
	gvk := v1alpha1.GroupVersion.WithKind(v1alpha1.CAInjectionKind)
	before.SetGroupVersionKind(gvk)
	after.SetGroupVersionKind(gvk)
	old, err := patch.ToUnstructured(before)
	if err != nil {
		return err
	}
	updated, err := patch.ToUnstructured(after)
	if err != nil {
		return err
	}
	err = patch.NewSerialPatcher(old, c.Client).Patch(ctx, updated, patch.WithFieldOwner(ssa.FieldManager))
	return utilerrors.FilterOut(err, apierrors.IsNotFound)
}
