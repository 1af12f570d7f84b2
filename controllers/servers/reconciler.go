// Package servers knows which certificates the servers present. Its key is an
// address, so slots that share a Service share its probe.
package servers

import (
	"context"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/deadline"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// minPause joins the changes of many injections or endpoints into one probe.
	minPause = 500 * time.Millisecond
	// firstRetry and maxRetry bound the back-off while calls fail or a CA is held back.
	firstRetry = 2 * time.Second
	maxRetry   = 30 * time.Second
	// reloadTime is ample for the kubelet to bring a new certificate to the pods. Until the pods serve it, they are
	// probed every reloadPause.
	reloadTime  = 10 * time.Minute
	reloadPause = 3 * time.Second
)

// Reconciler owns the results of probes.
type Reconciler struct {
	State  *state.State
	Prober *Prober
	Clock  clock.PassiveClock

	queue   queue.Queue[target.Address]
	callers state.Index[target.Address]
	// waiting has the callers to notify after the next probe, even if that probe finds no change.
	waiting state.Map[state.Caller, bool]
	// unchanged is since when each address has given the same result.
	unchanged state.Map[target.Address, time.Time]
}

// Reconcile probes one address.
func (r *Reconciler) Reconcile(ctx context.Context, a target.Address) (reconcile.Result, error) {
	earlier, now := r.State.Servers.Get(a), r.Clock.Now()
	if earlier != nil && now.Sub(earlier.Began) < minPause {
		return queue.RequeueAt(r.Clock, earlier.Began.Add(minPause)), nil
	}
	callers := r.callers.Users(a)
	switch {
	case len(callers) > 0:
	case earlier == nil:
		return reconcile.Result{}, nil
	default:
		r.State.Servers.Delete(a)
		r.unchanged.Delete(a)
		return queue.DropTimer(), nil
	}
	// A caller that starts waiting after this point needs a later probe, and enqueues that probe itself.
	waiting := map[state.Key]bool{}
	for _, key := range callers {
		waiting[key] = r.waiting.Delete(state.Caller{Key: key, Address: a})
	}

	servers, retry := r.Prober.Probe(ctx, a, now)
	servers.Remember(earlier)
	changed := !servers.SameAs(earlier)
	if changed {
		r.unchanged.Set(a, now)
	}
	r.State.Servers.Set(a, servers)

	next := servers.NextChange()
	if retry {
		next = deadline.Earliest(next, r.Clock.Now().Add(r.backoff(a)))
	}
	for _, key := range callers {
		if b := r.State.Readings.Get(key); b != nil {
			next = deadline.Earliest(next, r.Clock.Now().Add(b.Interval))
			if now.Sub(b.Changed) < reloadTime && servers.Lag(b.Serving) {
				next = deadline.Earliest(next, r.Clock.Now().Add(reloadPause))
			}
		}
		if changed || waiting[key] {
			r.State.Probed.Publish(key)
		}
	}
	return queue.RequeueAt(r.Clock, next), nil
}

func (r *Reconciler) backoff(a target.Address) time.Duration {
	return max(r.Clock.Since(r.unchanged.Get(a))/2, firstRetry)
}
