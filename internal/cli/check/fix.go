package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// reclaimWait is ample for a running injector to take its claim back.
const reclaimWait = 2 * time.Second

// fixAll returns, for each blocked target that it has changed, what became of it.
func (r *run) fixAll(ctx context.Context) map[*target.Target]*target.Target {
	after := map[*target.Target]*target.Target{}
	for i, t := range r.blocked {
		if r.keptClaims.Has(t.Ref()) || !slices.ContainsFunc(r.blockers(t), blocker.fixable) {
			continue
		}
		r.Progress(fmt.Sprintf("Fixing target %d of %d", i+1, len(r.blocked)))
		if fixed, err := r.fix(ctx, t); err != nil {
			r.fail("cannot fix %s: %v", t.Ref(), err)
		} else {
			after[t] = fixed
		}
	}
	// An Update makes no claim on a value that is right already.
	mayReturn := func(t *target.Target) bool {
		return t.InjectorAnnotation() != "" || slices.ContainsFunc(r.blockers(t), blocker.Applied)
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(after)), mayReturn) {
		r.Progress("Waiting to see whether an injector takes its claims back")
		time.Sleep(reclaimWait)
	}
	for _, t := range r.blocked {
		if after[t] != nil && mayReturn(t) {
			if latest, err := target.Get(ctx, r.Client, t.Ref()); err == nil {
				after[t] = latest
			} else if !apierrors.IsNotFound(err) {
				r.fail("cannot see whether %s stayed fixed: %v", t.Ref(), err)
			}
		}
	}
	return after
}

// fix takes over from each blocker, in the slots that it blocks and no others.
// With no bundle, it changes no value.
func (r *run) fix(ctx context.Context, t *target.Target) (*target.Target, error) {
	for _, manager := range managersOf(r.blockers(t)) {
		policy := ssa.PolicyFor(v1alpha1.FieldOwnership{TakeOverFrom: []string{manager}})
		var err error
		t, err = r.Manager.Settle(ctx, t, func(t *target.Target) (plan ssa.Plan) {
			for _, b := range r.blockers(t) {
				if b.Manager == manager && b.fixable() {
					plan = append(plan, policy.Decide(b.slot, bundle.Bundle{}))
				}
			}
			return plan
		})
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// mend makes a change to a target if --fix is set. It returns the state of the finding, and the end of its message.
func (r *run) mend(t *target.Target, action, done string, change func() error) (State, string) {
	switch {
	case r.DryRun:
		return Warning, "would " + action
	case r.Fix:
		err := change()
		if err == nil {
			return Fixed, done
		}
		r.fail("cannot %s of %s: %v", action, t.Ref(), err)
	}
	return Warning, action + " with --fix"
}
