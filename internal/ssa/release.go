package ssa

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cagraft.dev/cagraft/internal/target"
)

const (
	releaseAttempts = 8
	releasePause    = 20 * time.Millisecond
)

// Release removes every claim of cagraft from the target, whichever process
// made it. It goes on when ctx is cancelled.
func (w *Writer) Release(ctx context.Context, t *target.Target) (*target.Target, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	return w.release(ctx, t, FieldManager)
}

// madeByWrite returns the managers whose entries a write to t creates. An apply
// to an object without managedFields gives all that was there to a further
// manager, which would then keep the deployer from removing anything.
func madeByWrite(t *target.Target) []string {
	if len(t.Managers) == 0 {
		return []string{FieldManager, "before-first-apply"}
	}
	return []string{FieldManager}
}

// release retries by itself: each moment in a work queue is one in which the
// claim can block an upgrade.
func (w *Writer) release(ctx context.Context, t *target.Target, managers ...string) (*target.Target, error) {
	for attempt := 1; Claimed(t); attempt++ {
		released, err := w.patch(ctx, t, releasePatch(t, managers))
		if err == nil {
			t = released
		} else {
			t, err = w.diagnose(ctx, t, err)
		}
		switch {
		case !Claimed(t), errors.Is(err, ErrGone):
			return t, nil
		case err == nil:
			err = errors.New("the API server kept it")
		}
		if attempt == releaseAttempts || ctx.Err() != nil {
			return t, fmt.Errorf("cannot release the claim of field manager %s: %w", FieldManager, err)
		}
		if !errors.Is(err, ErrStale) {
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
