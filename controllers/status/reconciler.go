// Package status reports on each injection. What to report is a pure function
// of a snapshot; around it are the pacing, the patch and the events.
package status

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// +kubebuilder:rbac:roleName=cagraft-sources,groups=cagraft.dev,resources=cainjections/status,verbs=patch

// Reconciler owns the statuses, and the events about injections.
type Reconciler struct {
	State    *state.State
	Client   client.Client
	Manager  *ssa.Manager
	Clock    clock.PassiveClock
	Recorder *kube.Recorder
	Workers  int
	Claims   *guard.Claims
	// Writes is the semaphore of the writes to targets, which go first.
	Writes queue.Semaphore
	// LeaderElection is set if no other replica writes statuses.
	LeaderElection bool

	queue queue.Queue[state.Key]
	// started is when the process began to see overwrites.
	started  time.Time
	tracked  state.Map[state.Key, tracked]
	readings state.Map[state.Key, flux.Readings]
	// blocked has the injections whose status a change of the policies may change.
	blocked state.Map[state.Key, bool]
	// reported has the problems that were last sent for each annotation.
	reported state.Map[state.Key, sets.Set[problem]]
}

// Reconcile reports on one injection.
func (r *Reconciler) Reconcile(ctx context.Context, key state.Key) (reconcile.Result, error) {
	// The wait comes before the snapshot, which would otherwise be out of date when it is reported.
	r.Writes.GiveWay(ctx)
	in := r.State.Get(key)
	if in == nil {
		r.tracked.Delete(key)
		r.reported.Delete(key)
		r.readings.Delete(key)
		r.blocked.Delete(key)
		r.State.Events.Take(key)
		metrics.Forget(key.ObjectKey)
		if key.Kind == state.Annotation {
			metrics.Annotation(key.Name, 0, 0)
			r.State.Verdicts.Delete(key)
		}
		return reconcile.Result{}, nil
	}

	s, known := r.snapshot(in), r.tracked.Get(key)
	for _, crd := range s.stored.unassessed {
		r.State.Assessments.Publish(crd)
	}
	if in.Suspended {
		sum := summarizeSuspended(s)
		sum.reassess = r.assess(ctx, s, &sum)
		return r.update(ctx, s, sum)
	}
	if s.reading == nil {
		return reconcile.Result{}, nil // enqueued again once the sources are read
	}

	known.waitingSince = cmp.Or(known.waitingSince, s.now)
	end := known.waitingSince.Add(progressAfter)
	sum, finished := summarize(s, end.After(s.now))
	if !finished {
		r.tracked.Set(key, known)
		return queue.RequeueAt(r.Clock, end), nil
	}

	for address := range sum.doubted() {
		r.State.Reprobes.Publish(state.Caller{Key: key, Address: address})
	}
	sum.reassess = r.assess(ctx, s, &sum)
	if key.Kind == state.Annotation {
		r.State.Events.Take(key)
		return queue.RequeueAt(r.Clock, r.reportOnTargets(ctx, s, sum), sum.reassess), nil
	}
	return r.update(ctx, s, sum)
}

func (r *Reconciler) snapshot(in *state.Injection) snapshot {
	var guards map[*target.Kind]state.Guard
	if r.State.Installation.Guard {
		guards = map[*target.Kind]state.Guard{}
		for _, kind := range target.BuiltIn {
			guards[kind] = r.State.Guards.Get(kind)
		}
	}
	return snapshot{
		kinds:     r.State.Kinds,
		watches:   r.State.WatchStates(),
		guards:    guards,
		servers:   &r.State.Servers,
		called:    verify.Called(r.State.Targets),
		injection: in,
		reading:   r.State.Readings.Get(in.Key).For(in),
		targets: func(yield func(state.Assignment, state.Write) bool) {
			for a := range r.State.Assignments(in) {
				if !yield(a, r.State.Writes.Get(a.Target.Ref())[in.Key]) {
					return
				}
			}
		},
		missing: in.Selector.Missing(r.State.Kinds, func(ref target.Ref) *target.Target {
			t, _ := r.State.Target(ref)
			return t
		}),
		self:        r.State.Installation,
		stored:      r.storedVersions(in),
		saved:       r.State.Saved.Get(in.Key),
		certificate: r.State.Certificates.Get(in.Key),
		alarms:      r.tracked.Get(in.Key).alarms,
		sawConflict: r.tracked.Get(in.Key).sawConflict,
		started:     r.started,
		now:         r.Clock.Now(),
	}
}
