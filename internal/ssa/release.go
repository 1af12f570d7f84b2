package ssa

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

const (
	releaseAttempts = 8
	releasePause    = 20 * time.Millisecond
)

// releaseLeftover removes the claim of an earlier write, whichever process made
// it. It goes on when ctx is cancelled.
func (m *Manager) releaseLeftover(ctx context.Context, t *target.Target) (*target.Target, error) {
	ctx, cancel := m.withTimeout(context.WithoutCancel(ctx))
	defer cancel()
	latest, err := m.release(ctx, written{Target: t, firstApply: t.FirstApplier == m.policy.Owner})
	if err == nil {
		log.FromContext(ctx).Info("Released a leftover claim")
	}
	return latest, err
}

// release retries by itself: each moment in a work queue is one in which the
// claim can block an upgrade. If ours was the target's first apply, the entry
// that this made for all other fields goes too, or the deployer could remove none.
func (m *Manager) release(ctx context.Context, w written) (*target.Target, error) {
	t, managers := w.Target, []string{m.policy.Owner}
	if w.firstApply {
		managers = append(managers, ownership.BeforeFirstApply)
	}
	for attempt := 1; t.Claimed(); attempt++ {
		released, err := m.patch(ctx, t, append(returnPatch(t.Borrowed, w.borrowed), releasePatch(t, managers)...))
		if err == nil {
			t = released
		} else {
			t, err = m.diagnose(ctx, t, err)
		}
		switch {
		case !t.Claimed():
			return t, nil
		case errors.Is(err, errGone):
			return t, err
		case err == nil:
			err = errors.New("the API server kept it")
		}
		if attempt == releaseAttempts || ctx.Err() != nil {
			return t, fmt.Errorf("cannot release the claim of field manager %s: %w", m.policy.Owner, err)
		}
		if !errors.Is(err, errStale) {
			time.Sleep(releasePause * time.Duration(attempt))
		}
	}
	return t, nil
}

// releasePatch tests only that each entry is still ours, which loses fewer
// races than a resource version would.
func releasePatch(t *target.Target, managers []string) []operation {
	var operations []operation
	// Backwards, so that a removal moves no entry that is still to go.
	for i, manager := range slices.Backward(t.Managers) {
		if slices.Contains(managers, manager) {
			operations = append(operations,
				operation{"test", entryPath(i) + "/manager", manager},
				operation{Op: "remove", Path: entryPath(i)})
		}
	}
	return operations
}

// returnPatch takes our claim out of a deployer's entry, unless that has applied since.
// before is the entry as it was, which only the process that borrowed it knows.
func returnPatch(borrowed *ownership.Borrowed, before *metav1.ManagedFieldsEntry) []operation {
	if borrowed == nil {
		return nil
	}
	returned := borrowed.Entry
	returned.FieldsV1 = borrowed.Released
	if before != nil {
		returned.Time = before.Time
	}
	return []operation{{"test", entryPath(borrowed.Index), borrowed.Entry}, {"replace", entryPath(borrowed.Index), returned}}
}
