package controllers

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// minRequeue keeps a deadline in the past from spinning the loop.
const minRequeue = 100 * time.Millisecond

// reconcileTarget brings the slots of one target in line with the injections
// that select them. The queue never has two workers on one target.
func (c *controller) reconcileTarget(ctx context.Context, ref target.Ref) (reconcile.Result, error) {
	t := c.inventory.Get(ref).Target
	if t == nil {
		c.matches.bidders.delete(ref)
		c.ledger.delete(ref)
		return reconcile.Result{}, nil
	}

	// A claim left by a crash goes first, whether or not anything selects the target.
	releaseErr := c.release(ctx, t)

	c.enrolAnnotation(t)
	var result reconcile.Result
	bids := c.bids(t)
	earlier, _ := c.ledger.get(ref)
	histories := make(map[client.ObjectKey]history, len(bids))
	for _, b := range bids {
		p := pass{controller: c, ref: ref, key: b.key, history: earlier[b.key]}
		if next := p.run(ctx, releaseErr); !next.IsZero() {
			if wait := max(next.Sub(c.Clock.Now()), minRequeue); result.IsZero() || wait < result.RequeueAfter {
				result.RequeueAfter = wait
			}
		}
		histories[b.key] = p.history
	}

	if len(histories) == 0 {
		c.ledger.delete(ref)
	} else {
		c.ledger.set(ref, histories)
	}
	for _, b := range bids {
		c.wakeStatus(b.key)
	}
	if releaseErr != nil {
		return reconcile.Result{}, releaseErr
	}
	return result, nil
}

func (c *controller) release(ctx context.Context, t *target.Target) error {
	if !ssa.Claimed(t) {
		return nil
	}
	latest, err := c.Writer.Release(ctx, t)
	c.inventory.Record(latest)
	if err == nil {
		log.FromContext(ctx).Info("Released a leftover claim")
	}
	return err
}
