// Package target brings the slots of each target in line with the injections
// that win them.
package target

import (
	"context"
	"fmt"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/results"
	"cagraft.dev/cagraft/internal/events"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// Cache is the target cache, which takes the replies to writes.
type Cache interface {
	results.History
	Record(*target.Target)
}

// Reconciler owns the results of writes. Its queues never have two workers on one target.
type Reconciler struct {
	Manager    *ssa.Manager
	Clock      clock.WithDelayedExecution
	Backoff    Backoff
	Semaphore  Semaphore
	Injections injection.Reader
	Bundles    results.Bundles
	Cache      Cache
	// Installation is the name in the marks that are ours to edit. Without Guard, they go.
	Installation string
	Guard        bool
	Annotations  injection.Annotations

	// Synced is told each injection that has a new result.
	Synced func(injection.Key)
	// Event is told what was done to a target, for the injection's next events.
	Event func(key injection.Key, e events.Event, subject string)
	// ClaimRemoved is told when a claim is gone that has blocked upgrades
	// for long: that of another manager, or one of ours that was left over.
	ClaimRemoved func(*target.Target)
	// Reread asks for a later reading of an injection's sources.
	Reread func(injection.Key)

	writes results.Store[target.Ref, map[injection.Key]results.Write]
}

// Writes returns what the reconciler publishes.
func (r *Reconciler) Writes() results.Writes { return &r.writes }

// Reconcile syncs one target, for each injection in turn.
func (r *Reconciler) Reconcile(ctx context.Context, ref target.Ref) (reconcile.Result, error) {
	t, winners := r.Injections.Target(ref)
	// A claim left by a crash goes first, whether or not anything selects the target.
	releaseErr := r.Manager.Sync(ctx, t, ssa.Goal{Latest: r.latest})
	if releaseErr == nil && t != nil && t.BlockedBy(ssa.FieldManager) {
		r.ClaimRemoved(t)
	}

	earlier, writes := r.writes.Get(ref), map[injection.Key]results.Write{}
	var deadlines []time.Time
	for _, in := range winners {
		if _, done := writes[in.Key]; !done {
			s := syncer{Reconciler: r, ref: ref, injection: in, result: earlier[in.Key]}
			deadlines = append(deadlines, s.run(ctx, releaseErr))
			writes[in.Key] = s.result
		}
	}
	if len(writes) == 0 {
		r.writes.Delete(ref)
	} else {
		r.writes.Set(ref, writes)
	}
	for key := range writes {
		r.Synced(key)
	}
	if releaseErr != nil {
		return reconcile.Result{}, releaseErr
	}
	t, _ = r.Injections.Target(ref)
	if t != nil && t.Marks != "" {
		if err := r.Manager.Sync(ctx, t, ssa.Goal{Latest: r.latest, Unmark: r.staleMarks}); err != nil {
			return reconcile.Result{}, fmt.Errorf("cannot remove a mark: %w", err)
		}
	}
	return results.RequeueAt(r.Clock, deadlines...), nil
}

// latest merges a reply with what the watch has brought meanwhile.
func (r *Reconciler) latest(reply *target.Target) *target.Target {
	r.Cache.Record(reply)
	t, _ := r.Injections.Target(reply.Ref())
	return t
}
