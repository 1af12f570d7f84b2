// Package guard finds out, for each kind of target, whether the API server
// really keeps the bundles of marked slots.
package guard

import (
	"context"
	"math"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// interval is how long it can take to notice that a policy is gone.
	interval = 20 * time.Second
	// firstRetry is short, since a new policy takes some seconds to act.
	firstRetry = 250 * time.Millisecond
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

	earlier := r.attempts.Get(kind)
	guard, err := r.try(ctx, t, slot)
	if err != nil {
		guard.Failure = "a dry run on " + t.Ref().String() + " failed: " + err.Error()
	}
	// One error may be a race with a change to the target, and a further one is no news.
	secondError := earlier.failed && r.State.Guards.Get(kind).Failure == ""
	// The API server may be about to load a table that is new.
	tooEarly := guard.OnlyKeeps && earlier.pause == 0
	if err == nil && !tooEarly || secondError {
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

func (r *Reconciler) try(ctx context.Context, t *target.Target, slot target.Slot) (state.Guard, error) {
	// Only a slot that nothing guards can have lost its bundle.
	if !bundle.Usable(slot.Value()) {
		return state.Guard{Tried: true}, nil
	}
	keeps, err := r.Manager.KeepsBundle(ctx, t, slot)
	if !keeps {
		return state.Guard{Tried: true}, err
	}
	fills, err := r.Manager.FillsSlots(ctx, t, slot, r.Installation)
	return state.Guard{Tried: true, InEffect: fills, OnlyKeeps: !fills && err == nil}, err
}

// sample returns a slot that has our mark. It prefers one with a bundle, in a small target: the guard stands aside near the size limit.
func (r *Reconciler) sample(kind *target.Kind) (found *target.Target, slot target.Slot) {
	cost := func(t *target.Target, s target.Slot) int {
		if s.Value() == "" {
			return math.MaxInt
		}
		return t.Size.Stored + len(t.Slots)*len(s.Value())
	}
	for _, t := range r.State.Targets() {
		for _, s := range t.Slots {
			marked := slices.ContainsFunc(s.Marks, func(m target.Mark) bool { return m.Installation() == r.Installation })
			if t.Kind == kind && marked && (found == nil || cost(t, s) < cost(found, slot)) {
				found, slot = t, s
			}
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
