// Package guard has the controllers around the admission policies: TableWriter stores what
// the guard reads, Policies watches for their changes, and Effect tries whether they work.
package guard

import (
	"cmp"
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// interval is long, since each dry run is a line of the audit log. A change of the policies brings one at once.
	interval = time.Hour
	// firstRetry is short, since a new policy takes some seconds to act.
	firstRetry = 250 * time.Millisecond
	// idle is how long a first mark can go unnoticed.
	idle = 20 * time.Second
	// patience is shared by the samples, so that a sync tries each even if a webhook stalls them all.
	patience = queue.Timeout * 4 / 5
)

// Effect finds out, for each kind of target, whether the API server really keeps and fills bundles.
type Effect struct {
	State  *state.State
	Client client.Client

	queue    queue.Queue[*target.Kind]
	attempts state.Map[*target.Kind, attempts]
}

// attempts are the dry runs since the last one that found the guard in effect, or since the policies changed.
type attempts struct {
	pause  time.Duration
	failed bool
}

// Reconcile tries the guard on the marked slots of a kind.
func (r *Effect) Reconcile(ctx context.Context, kind *target.Kind) (reconcile.Result, error) {
	samples := r.samples(kind)
	if len(samples) == 0 {
		r.publish(ctx, kind, state.Guard{})
		r.attempts.Delete(kind)
		// A mark that came just now may have found the old state, and enqueued nothing.
		return reconcile.Result{RequeueAfter: idle}, nil
	}

	earlier, guard := r.attempts.Get(kind), r.tryEach(ctx, samples)
	failed := guard.Failure != ""
	// One error may be a race with a change to the target, and a further one is no news.
	secondError := earlier.failed && r.State.Guards.Get(kind).Failure == ""
	// The API server may be about to load a table that is new.
	tooEarly := guard.OnlyKeeps && earlier.pause < time.Second
	conclusive := !failed && !tooEarly
	if conclusive || secondError {
		r.publish(ctx, kind, guard)
	}
	if guard.InEffect {
		r.attempts.Delete(kind)
		return reconcile.Result{RequeueAfter: interval}, nil
	}
	next := attempts{min(earlier.pause*5/4+firstRetry, interval), failed}
	r.attempts.Set(kind, next)
	return reconcile.Result{RequeueAfter: next.pause}, nil
}

// tryEach goes on until one shows the guard at work, since what is wrong with one tenant's target says nothing of another's.
func (r *Effect) tryEach(ctx context.Context, samples []sample) state.Guard {
	var answered, refused state.Guard
	for _, s := range samples {
		guard, err := r.try(ctx, s, patience/time.Duration(len(samples)))
		switch {
		case guard.InEffect:
			return guard
		case err == nil:
			answered = cmp.Or(answered, guard)
		case !refused.Checked:
			refused = state.Guard{Checked: true, Failure: "a dry run on " + s.target.Ref().String() + " failed: " + err.Error(), FailedFor: s.injection}
		}
	}
	return cmp.Or(answered, refused)
}

func (r *Effect) try(ctx context.Context, s sample, timeout time.Duration) (state.Guard, error) {
	// Only a slot that nothing guards can have lost its bundle.
	if !bundle.Usable(s.slot.Value()) {
		return state.Guard{Checked: true}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	keeps, err := guard.Keeps(ctx, r.Client, s.target, s.slot)
	if !keeps {
		return state.Guard{Checked: true}, err
	}
	fills, err := guard.Fills(ctx, r.Client, s.target, s.slot, r.State.Installation.Name)
	return state.Guard{Checked: true, InEffect: fills, OnlyKeeps: !fills}, err
}

func (r *Effect) publish(ctx context.Context, kind *target.Kind, guard state.Guard) {
	if guard == r.State.Guards.Get(kind) {
		return
	}
	metrics.GuardFailing(kind, guard.Checked && !guard.InEffect)
	switch {
	case guard.InEffect:
		log.FromContext(ctx).Info("The guard is in effect")
	case guard.Checked:
		log.FromContext(ctx).Info("A dry run did not show the guard to be in effect; install config/components/guard, or drop --guard", "failure", guard.Failure)
	}
	r.State.Guards.Set(kind, guard)
}
