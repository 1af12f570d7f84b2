// Package sources reads each injection's sources, and publishes the resolved
// bundle. It writes nothing to the cluster.
package sources

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fluxcd/pkg/runtime/jitter"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/state"
)

// orphanGrace is how long the bundle of an annotation outlasts its last target.
const orphanGrace = 10 * time.Minute

// Reconciler owns the resolved bundles, and knows which objects each was read from.
type Reconciler struct {
	State *state.State
	// Client must not be a cache: no Secret is to stay in memory.
	Client      client.Reader
	Clock       clock.PassiveClock
	NewCache    kube.NewCache
	APIServerCA func() ([]byte, error)
	Workers     int
	// AnnotationOverlap is the overlap of what cainjector's annotations ask for.
	AnnotationOverlap time.Duration

	queue    queue.Queue[state.Key]
	reads    state.Index[kube.Ref]
	optional map[*kube.Resource]*kube.Optional
}

// Reconcile reads the sources of one injection.
func (r *Reconciler) Reconcile(ctx context.Context, key state.Key) (reconcile.Result, error) {
	in := r.State.Get(key)
	if in == nil || in.Suspended {
		return r.rest(key, in != nil), nil
	}
	began, sequence := r.Clock.Now(), r.State.Sequence()
	obj, err := in.Fetch(ctx, r.Client)
	if obj == nil {
		return reconcile.Result{}, err
	}

	// A change to an object that is not read yet needs no further sync.
	var reads []kube.Ref
	r.reads.Set(key)
	next := r.resolve(ctx, in, obj, func(ref kube.Ref) {
		reads = append(reads, ref)
		r.reads.Set(key, reads...)
	})
	next.Sequence, next.Changed = sequence, began
	if last := r.State.Readings.Get(key).For(in); last != nil && last.Revision == next.Revision {
		next.Changed = last.Changed
	}
	r.State.Readings.Set(key, next)
	r.reprobe(key, next)

	if next.Unread() {
		return reconcile.Result{}, next.Err
	}
	interval := jitter.JitteredIntervalDuration(next.Interval)
	// Count the deadline from before the sources were read: a certificate may have expired meanwhile.
	return queue.RequeueAt(r.Clock, r.Clock.Now().Add(interval), next.State.Deadline(began)), nil
}

// rest is for an injection that is suspended or gone. Its bundle is published
// once more or deleted, so that the subscribers let go of it too.
func (r *Reconciler) rest(key state.Key, suspended bool) reconcile.Result {
	r.reads.Set(key)
	last := r.State.Readings.Get(key)
	switch {
	case last == nil:
		return reconcile.Result{}
	case suspended:
		r.State.Readings.Set(key, last)
		return reconcile.Result{}
	}

	// An annotation has no status, and a target that is created again would miss its bundle, or a retiring CA.
	kept := *last
	kept.State = last.State.WithoutSlots(r.Clock.Now())
	kept.Orphaned, kept.Addresses = cmp.Or(last.Orphaned, r.Clock.Now()), nil
	until := slices.MaxFunc([]time.Time{kept.State.RetiringUntil(), kept.Orphaned.Add(orphanGrace)}, time.Time.Compare)
	if key.Kind == state.Annotation && until.After(r.Clock.Now()) {
		r.State.Readings.Set(key, &kept)
		return queue.RequeueAt(r.Clock, until)
	}
	r.State.Readings.Delete(key)
	return queue.DropTimer()
}

// reprobe asks for a later look at each server that holds a change of the bundle back.
func (r *Reconciler) reprobe(key state.Key, b *state.Reading) {
	held, doubted := b.State.HeldBack(r.Clock.Now()), b.State.Doubted()
	for address := range b.Addresses {
		holdsBack := slices.ContainsFunc(held, func(ca rotation.Retired) bool { return slices.Contains(ca.UsedBy, address.HostPort()) })
		probed := r.State.Servers.Get(address)
		mayTell := doubted.Has(address.HostPort()) && probed != nil && len(probed.Chains) > 0
		if holdsBack || mayTell || b.State.Refused() {
			r.State.Reprobes.Publish(state.Caller{Key: key, Address: address})
		}
	}
}
