package inject

import (
	"context"

	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// planner decides the next change to one target, and is told of each change that was made.
type planner interface {
	decide(ctx context.Context) (t *target.Target, plan ssa.Plan, due bool)
	done(ctx context.Context, t *target.Target, plan ssa.Plan)
}

// carryOut changes a target until nothing is due. It decides anew before each
// step, since the target, its sources or its CAInjections may have changed meanwhile.
func (r *Reconciler) carryOut(ctx context.Context, ref target.Ref, p planner) error {
	// A target that needs nothing does not wait for the semaphore.
	if _, _, due := p.decide(ctx); !due {
		return nil
	}
	release, err := r.Semaphore.Acquire(ctx, ref.Kind, r.Manager.Claimless(ref.Kind))
	if err != nil {
		return err
	}
	defer release()
	for sync := r.Manager.Begin(); ; {
		t, plan, due := p.decide(ctx)
		if !due {
			return nil
		}
		latest, taken, err := sync.Step(ctx, t, plan)
		r.State.Replied(latest)
		if latest == nil || err != nil {
			return err
		}
		if taken {
			p.done(ctx, t, plan)
		}
	}
}
