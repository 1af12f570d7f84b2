// Package guard finds out, for each kind of target, whether the API server
// really keeps the bundles of marked slots.
package guard

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// interval is how long it can take to notice that a policy is gone.
	interval = 20 * time.Second
	// firstRetry is short, since a new policy takes some seconds to act.
	firstRetry = time.Second
)

// Reconciler owns the state of the guard.
type Reconciler struct {
	State        *state.State
	Manager      *ssa.Manager
	Installation string

	queue    queue.Queue[*target.Kind]
	attempts state.Map[*target.Kind, attempts]
}

// attempts are the dry runs since the last one that found the guard in effect.
type attempts struct {
	pause  time.Duration
	failed bool
}

// Reconcile tries the guard on one marked slot of a kind.
func (r *Reconciler) Reconcile(ctx context.Context, kind *target.Kind) (reconcile.Result, error) {
	t, slot := r.sample(kind)
	if t == nil {
		r.publish(ctx, kind, state.Guard{})
		r.attempts.Delete(kind)
		// A mark that came just now may have found the old state, and enqueued nothing.
		return reconcile.Result{RequeueAfter: interval}, nil
	}

	// Only a slot that nothing guards can have lost its bundle.
	guard, earlier := state.Guard{Tried: true}, r.attempts.Get(kind)
	var err error
	if slot.Value() != "" {
		guard.InEffect, err = r.Manager.KeepsBundle(ctx, t, slot)
	}
	if err != nil {
		guard.Failure = "a dry run on " + t.Ref().String() + " failed: " + err.Error()
	}
	// One error may be a race with a change to the target, and a further one is no news.
	secondError := earlier.failed && r.State.Guards.Get(kind).Failure == ""
	if err == nil || secondError {
		r.publish(ctx, kind, guard)
	}
	if guard.InEffect {
		r.attempts.Delete(kind)
		return reconcile.Result{RequeueAfter: interval}, nil
	}
	next := attempts{min(max(2*earlier.pause, firstRetry), interval), err != nil}
	r.attempts.Set(kind, next)
	return reconcile.Result{RequeueAfter: next.pause}, nil
}

// sample returns any slot that has our mark, and if there is one, also a bundle.
func (r *Reconciler) sample(kind *target.Kind) (found *target.Target, slot target.Slot) {
	for _, t := range r.State.Targets() {
		for _, s := range t.Slots {
			marked := slices.ContainsFunc(s.Marks, func(m target.Mark) bool { return m.Installation() == r.Installation })
			if t.Kind != kind || !marked {
				continue
			}
			if s.Value() != "" {
				return t, s
			}
			found, slot = t, s
		}
	}
	return found, slot
}

func (r *Reconciler) publish(ctx context.Context, kind *target.Kind, guard state.Guard) {
	if guard == r.State.Guards.Get(kind) {
		return
	}
	metrics.GuardFailing(kind, guard.Tried && !guard.InEffect)
	switch {
	case guard.InEffect:
		log.FromContext(ctx).Info("The guard is in effect")
	case guard.Tried:
		log.FromContext(ctx).Info("The guard is not seen to be in effect; install config/components/guard, or drop --guard", "failure", guard.Failure)
	}
	r.State.Guards.Set(kind, guard)
}
