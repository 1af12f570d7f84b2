package ssa

import (
	"cmp"
	"context"
	"errors"

	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/target"
)

// pin says how much of a target must be as it was read for a write to pass.
type pin int

const (
	// pinVersion refuses the write after any change to the target.
	pinVersion pin = iota
	// pinSlots refuses it only after a change to the slots that are written,
	// for a target that others update all the time. Only a JSON patch can say
	// that: an apply without a resource version would recreate a removed slot.
	pinSlots
)

// inject writes the values of the plan, and releases the claim that this makes.
// Like each step, it returns the newest version that it saw, also beside an error.
func (m *Manager) inject(ctx context.Context, t *target.Target, plan Plan, pin pin) (*target.Target, error) {
	if err := errors.Join(ctx.Err(), checkSize(t, plan)); err != nil {
		return t, err
	}

	// A write that is cancelled half-way may still land, and must be released.
	ctx = context.WithoutCancel(ctx)
	began := m.clock.Now()
	written, err := m.write(ctx, t, plan.writes(), pin)
	ctx, cancel := m.withTimeout(ctx, releaseTimeout)
	defer cancel()
	firstApply := len(t.Managers) == 0
	if err != nil {
		// The reply may have been lost after the write succeeded.
		written, err = m.diagnose(ctx, t, err)
		latest, releaseErr := m.release(ctx, written, firstApply)
		return latest, errors.Join(err, releaseErr)
	}
	latest, err := m.release(ctx, written, firstApply)
	metrics.ClaimHeld(m.clock.Since(began))
	return latest, cmp.Or(err, checkKept(written, plan))
}
