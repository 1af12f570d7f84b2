package ssa

import (
	"cmp"
	"context"
	"errors"

	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/target"
)

// change is what one request writes.
type change struct {
	values Plan
	// marks is the whole annotation, changed or not.
	marks target.Marks
	// pinSlots refuses the write only after a change to what is written, and not
	// after any to the target, for one that others update all the time. Only a
	// JSON patch can say that: an apply without a resource version would recreate
	// a removed slot.
	pinSlots bool
}

// inject makes a change, and releases the claim that this makes.
// Like each step, it returns the newest version that it saw, also beside an error.
func (m *Manager) inject(ctx context.Context, t *target.Target, c change) (*target.Target, error) {
	if err := errors.Join(ctx.Err(), checkSize(t, c.values)); err != nil {
		return t, err
	}

	// A write that is cancelled half-way may still land, and must be released.
	ctx = context.WithoutCancel(ctx)
	began := m.clock.Now()
	written, err := m.write(ctx, t, c)
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()
	firstApply := len(t.Managers) == 0
	if err != nil {
		// The reply may have been lost after the write succeeded.
		written, err = m.diagnose(ctx, t, err)
		latest, releaseErr := m.release(ctx, written, firstApply)
		return latest, errors.Join(err, releaseErr)
	}
	if len(c.values) > 0 && !firstApply && !t.Kind.Extra {
		m.server.dropsClaims.Store(!Claimed(written))
	}
	latest, err := m.release(ctx, written, firstApply)
	if len(c.values) > 0 && Claimed(written) {
		metrics.ClaimHeld(m.clock.Since(began))
	}
	return latest, cmp.Or(err, checkKept(written, c))
}
