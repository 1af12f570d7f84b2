package ssa

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/target"
)

// change is what one request writes.
type change struct {
	// values are the slots that get a bundle, and removals those that lose theirs.
	values, removals Plan
	// marks and overridden are the whole annotations, changed or not.
	marks      target.Marks
	overridden target.Overridden
	// pinSlots refuses the write only after a change to what is written, and not
	// after any to the target, for one that others update all the time. Only a
	// JSON patch can say that: an apply without a resource version would recreate
	// a removed slot.
	pinSlots bool
}

// changeFor also notes what the plan overrides, if there is room beside the bundles and marks.
func (m *Manager) changeFor(t *target.Target, plan Plan) change {
	c, marks := change{values: plan.writes()}, map[string]target.Mark{}
	var overwritten []target.Slot
	for _, d := range plan {
		if d.changesMark() {
			marks[d.Slot.Name] = d.Mark
		}
		if d.Remove {
			c.removals = append(c.removals, d)
		}
		if !d.Write.Empty() && !t.Kind.Keyed {
			overwritten = append(overwritten, d.Slot)
		}
	}
	c.marks, c.overridden = t.Marks.With(marks), t.Overriding(overwritten)
	if t.Size.Annotations+len(c.marks)+len(c.overridden) > target.AnnotationsLimit || m.checkSize(t, c) != nil {
		c.overridden = ""
	}
	return c
}

// written is the reply to a write, with what its release must know of the time before.
type written struct {
	*target.Target
	// firstApply is set if the target had no managedFields.
	firstApply bool
	// borrowed is the deployer's entry as it was, if the write went under that name.
	borrowed *metav1.ManagedFieldsEntry
}

// inject makes a change, and releases the claim that this makes.
// Like each step, it returns the newest version that it saw, also beside an error.
func (m *Manager) inject(ctx context.Context, t *target.Target, c change) (*target.Target, error) {
	if err := m.checkSize(t, c); err != nil {
		return t, err
	}
	how := m.choose(ctx, t, c)
	if ctx.Err() != nil {
		return t, ctx.Err()
	}

	// A write that is cancelled half-way may still land, and must be released.
	ctx = context.WithoutCancel(ctx)
	began := m.clock.Now()
	reply, err := m.write(ctx, t, c, how)
	reply.firstApply = len(t.Managers) == 0
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()
	if err != nil {
		// The reply may have been lost after the write succeeded.
		reply.Target, err = m.diagnose(ctx, t, err)
		latest, releaseErr := m.release(ctx, reply)
		return latest, errors.Join(err, releaseErr)
	}
	if lostManagedFields(t, reply.Target) {
		return m.revert(ctx, t, reply.Target, c)
	}

	wroteValue := len(c.values) > 0
	if wroteValue && reply.borrowed == nil && !reply.firstApply {
		m.noteClaim(t.Kind, !reply.Claimed())
	}
	latest, err := m.release(ctx, reply)
	if wroteValue && reply.Claimed() {
		metrics.ClaimHeld(m.clock.Since(began))
	}
	switch {
	case err != nil:
		return latest, err
	case reply.borrowed == nil:
	case t.Marks != "" && reply.SameValuesAs(t):
		// The guard has come, and has undone the write as it would the deployer's.
		m.noteClaim(t.Kind, true)
		return latest, errStale
	case len(latest.Slots) > 0 && latest.Slots[0].Value() == "":
		// A deploy came before the release, and took the bundle for its own. That is no drift.
		m.noteDeployInWindow(reply.borrowed.Manager)
		return latest, errStale
	}
	if err := checkKept(reply.Target, c); err != nil {
		return latest, err
	}
	return m.handOver(ctx, latest, c)
}

func (m *Manager) write(ctx context.Context, t *target.Target, c change, how method) (reply written, err error) {
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()
	switch how {
	case applyAsOwner:
		reply.Target, err = m.apply(ctx, t, c)
	case applyAsDeployer:
		reply, err = m.applyAsDeployer(ctx, t, c)
	case jsonPatch:
		reply.Target, err = m.patch(ctx, t, changePatch(t, c))
		return reply, err
	}
	switch {
	case !apierrors.IsUnsupportedMediaType(err):
		return reply, err
	case m.mode == Always:
		return reply, fmt.Errorf("the API server does not support server-side apply; set --server-side-apply to auto or false: %w", err)
	}
	refusedBefore := m.server.refusesApply.Swap(true)
	if !refusedBefore {
		log.FromContext(ctx).Info("The API server does not support server-side apply, so cagraft writes by JSON patch from now on")
	}
	return m.write(ctx, t, c, jsonPatch)
}
