// Package inject brings the slots of each target in line with the injections that win them.
package inject

import (
	"context"
	"fmt"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// Reconciler owns the results of writes. Its queues never have two workers on one target.
type Reconciler struct {
	State     *state.State
	Client    client.Reader
	Manager   *ssa.Manager
	Claims    *guard.Claims
	Clock     clock.WithDelayedExecution
	Backoff   Backoff
	Semaphore queue.Semaphore
	// Probe is for the new server of a slot that nothing serves any more.
	Probe func(context.Context, target.Address, time.Time) (servers *verify.Servers, retry bool)
	// Workers is the number for each kind.
	Workers int

	// Each kind has a queue: admission webhooks can stall the writes to CRDs,
	// but never those to the webhook configuration that would cure them.
	queues map[*target.Kind]*queue.Queue[target.Ref]
}

// Reconcile syncs one target, for each injection in turn.
func (r *Reconciler) Reconcile(ctx context.Context, ref target.Ref) (reconcile.Result, error) {
	t, winners := r.State.Target(ref)
	releaseErr := r.release(ctx, t)

	earlier, writes := r.State.Writes.Get(ref), map[state.Key]state.Write{}
	var deadlines []time.Time
	for _, in := range winners {
		if _, done := writes[in.Key]; !done {
			s := syncer{Reconciler: r, ref: ref, injection: in, result: earlier[in.Key]}
			deadlines = append(deadlines, s.run(ctx, releaseErr))
			writes[in.Key] = s.result
		}
	}
	r.Backoff.settle(ref, earlier, writes)
	if len(writes) == 0 {
		r.State.Writes.Delete(ref)
	} else {
		r.State.Writes.Set(ref, writes)
	}
	if releaseErr != nil {
		return reconcile.Result{}, releaseErr
	}
	again, err := r.cleanUp(ctx, ref)
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("cannot release a slot: %w", err)
	}
	return queue.RequeueAt(r.Clock, append(deadlines, again)...), nil
}

// release removes a claim that a crash has left, whether or not anything selects the target.
func (r *Reconciler) release(ctx context.Context, t *target.Target) error {
	if t == nil || !t.Claimed() {
		return nil
	}
	latest, err := r.Manager.Release(ctx, t)
	r.State.Replied(latest)
	if err == nil && t.BlockedBy(ownership.FieldManager) {
		r.State.Freed.Publish(t)
	}
	return err
}
