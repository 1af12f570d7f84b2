// Package status reports on each injection. What to report is a pure function
// of a snapshot; around it are the pacing, the patch and the events.
package status

import (
	"cmp"
	"context"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/results"
	"cagraft.dev/cagraft/internal/events"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// +kubebuilder:rbac:roleName=cagraft-sources,groups=cagraft.dev,resources=cainjections/status,verbs=patch

// Reconciler owns the statuses, and the events about CAInjections.
type Reconciler struct {
	Client       client.Client
	Manager      *ssa.Manager
	Clock        clock.PassiveClock
	Recorder     *events.Recorder
	Injections   injection.Reader
	Bundles      results.Bundles
	Writes       results.Writes
	Certificates results.Certificates
	Servers      results.Servers
	Watches      results.Watches
	// Guards is nil without --guard.
	Guards results.Guards
	// Started is when the process began to see overwrites.
	Started time.Time
	// LeaderElection is set if no other replica writes statuses.
	LeaderElection bool

	// Summarized is told each annotation that has a new summary.
	Summarized func(injection.Key)
	// Reread asks for a later reading of an injection's sources.
	Reread func(injection.Key)
	// Reprobe asks for a later look at a server to which calls fail.
	Reprobe func(injection.Key, target.Address)

	tracked   results.Store[injection.Key, tracked]
	summaries results.Store[injection.Key, *results.Summary]
	readings  results.Store[injection.Key, flux.Readings]
	queued    events.Aggregator[injection.Key]
}

// Summaries returns what the reconciler publishes.
func (r *Reconciler) Summaries() results.Summaries { return &r.summaries }

// QueueEvent keeps an event until the injection's next status, and joins it
// with those that differ only in their subject.
func (r *Reconciler) QueueEvent(key injection.Key, e events.Event, subject string) {
	r.queued.Add(key, e, subject)
}

// Reconcile reports on one injection.
func (r *Reconciler) Reconcile(ctx context.Context, key injection.Key) (reconcile.Result, error) {
	in := r.Injections.Get(key)
	if in == nil {
		r.tracked.Delete(key)
		r.summaries.Delete(key)
		r.readings.Delete(key)
		r.queued.Take(key)
		metrics.Forget(key.ObjectKey)
		return reconcile.Result{}, nil
	}

	s, known := r.snapshot(in), r.tracked.Get(key)
	if in.Suspended {
		sum := summarizeSuspended(s)
		sum.reassess = r.assess(ctx, key, &sum)
		return r.update(ctx, s, sum)
	}
	if s.bundle == nil {
		return reconcile.Result{}, nil // enqueued again once the sources are read
	}

	known.waitingSince = cmp.Or(known.waitingSince, s.now)
	end := known.waitingSince.Add(progressAfter)
	sum, finished := summarize(s, end.After(s.now))
	if !finished {
		r.tracked.Set(key, known)
		return results.RequeueAt(r.Clock, end), nil
	}

	for address := range sum.doubted() {
		r.Reprobe(key, address)
	}
	sum.reassess = r.assess(ctx, key, &sum)
	if key.Kind == injection.Annotation {
		r.summaries.Set(key, &sum.Summary)
		r.tracked.Delete(key)
		r.queued.Take(key)
		r.Summarized(key)
		return results.RequeueAt(r.Clock, sum.reassess), nil
	}
	return r.update(ctx, s, sum)
}

func (r *Reconciler) snapshot(in *injection.Injection) snapshot {
	var guards map[*target.Kind]results.Guard
	if r.Guards != nil {
		guards = map[*target.Kind]results.Guard{}
		for _, kind := range target.BuiltIn {
			guards[kind] = r.Guards.Get(kind)
		}
	}
	watches := watchStates{}
	for _, kind := range target.ExtraKinds() {
		watches[kind] = r.Watches.Get(kind)
	}
	return snapshot{
		watches:   watches,
		guards:    guards,
		servers:   r.Servers,
		called:    verify.Called(r.Injections.Targets),
		injection: in,
		bundle:    r.Bundles.Get(in.Key).For(in),
		targets: func(yield func(injection.Assignment, results.Write) bool) {
			for a := range r.Injections.Assignments(in) {
				if !yield(a, r.Writes.Get(a.Target.Ref())[in.Key]) {
					return
				}
			}
		},
		missing: in.Selector.Missing(func(ref target.Ref) *target.Target {
			t, _ := r.Injections.Target(ref)
			return t
		}),
		certificate: r.Certificates.Get(in.Key),
		sawConflict: r.tracked.Get(in.Key).sawConflict,
		started:     r.Started,
		now:         r.Clock.Now(),
	}
}
