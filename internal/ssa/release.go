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
	return w.release(ctx, t)
}

// release retries by itself: each moment in a work queue is one in which the
// claim can block an upgrade.
func (w *Writer) release(ctx context.Context, t *target.Target) (*target.Target, error) {
	for attempt := 1; Claimed(t); attempt++ {
		released, err := w.patch(ctx, t, releasePatch(t))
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
func releasePatch(t *target.Target) []operation {
	var operations []operation
	// Backwards, so that a removal moves no entry that is still to go.
	for i, manager := range slices.Backward(t.Managers) {
		if manager == FieldManager {
			operations = append(operations,
				operation{"test", entryPath(i) + "/manager", FieldManager},
				operation{Op: "remove", Path: entryPath(i)})
		}
	}
	return operations
}
