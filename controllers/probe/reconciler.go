// Package probe knows what the servers present. Its key is an address, so slots
// that share a Service share its probe.
package probe

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/results"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/probe"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

const (
	// minPause joins the changes of many injections or endpoints into one probe.
	minPause = 500 * time.Millisecond
	// firstRetry and maxRetry bound the back-off while calls fail or a CA is held back.
	firstRetry = 2 * time.Second
	maxRetry   = 30 * time.Second
)

// Reconciler owns the results of probes.
type Reconciler struct {
	Prober *probe.Prober
	Clock  clock.PassiveClock

	// Probed is told each injection for which a result is news, or which waits for one.
	Probed func(injection.Key)

	users   users
	servers results.Store[target.Address, *verify.Servers]
	// unchanged is since when each address has given the same result.
	unchanged results.Store[target.Address, time.Time]
}

// Servers returns what the reconciler publishes.
func (r *Reconciler) Servers() results.Servers { return &r.servers }

// Follow takes an injection's new bundle, or nil if it serves nothing any more.
// It returns the addresses to enqueue.
func (r *Reconciler) Follow(key injection.Key, b *results.Bundle) []target.Address {
	if b == nil {
		return r.users.set(key, nil, 0).UnsortedList()
	}
	due := r.users.set(key, b.Addresses, b.Interval).UnsortedList()
	for a := range b.Addresses {
		if !b.Precedes(r.servers.Get(a)) {
			r.users.wait(key, a)
			due = append(due, a)
		}
	}
	return due
}

// Doubt notes that an injection waits for a server to change, and returns when to look again.
func (r *Reconciler) Doubt(key injection.Key, a target.Address) time.Duration {
	r.users.wait(key, a)
	pause := min(r.backoff(a), maxRetry)
	if last := r.servers.Get(a); last != nil {
		pause -= r.Clock.Since(last.Began)
	}
	return max(pause, 0)
}

// At returns the addresses of a Service that some slot calls.
func (r *Reconciler) At(service types.NamespacedName) []target.Address {
	return r.users.addressesThat(func(a target.Address) bool { return a.Service == service })
}

// All returns each address that some slot calls.
func (r *Reconciler) All() []target.Address {
	return r.users.addressesThat(func(target.Address) bool { return true })
}

func (r *Reconciler) backoff(a target.Address) time.Duration {
	return max(r.Clock.Since(r.unchanged.Get(a))/2, firstRetry)
}

// Reconcile probes one address.
func (r *Reconciler) Reconcile(ctx context.Context, a target.Address) (reconcile.Result, error) {
	earlier, now := r.servers.Get(a), r.Clock.Now()
	if earlier != nil && now.Sub(earlier.Began) < minPause {
		return results.RequeueAt(r.Clock, earlier.Began.Add(minPause)), nil
	}
	// Whoever begins to wait after this needs a later probe, and has enqueued it.
	users := r.users.take(a)
	switch {
	case len(users) > 0:
	case earlier == nil:
		return reconcile.Result{}, nil
	default:
		r.servers.Delete(a)
		r.unchanged.Delete(a)
		return results.DropTimer(), nil
	}

	servers, retry := r.Prober.Probe(ctx, a, now)
	changed := !servers.SameAs(earlier)
	if changed {
		r.unchanged.Set(a, now)
	}
	r.servers.Set(a, servers)
	pause := time.Duration(math.MaxInt64)
	for key, user := range users {
		if pause = min(pause, user.interval); changed || user.waiting {
			r.Probed(key)
		}
	}
	if retry {
		pause = min(pause, r.backoff(a))
	}
	return results.RequeueAt(r.Clock, r.Clock.Now().Add(pause), servers.NextChange()), nil
}
