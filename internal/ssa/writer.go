package ssa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// writeTimeout outlasts an admission webhook's default of 10s, so that the
	// API server's own message gets through.
	writeTimeout = 15 * time.Second
	// releaseTimeout bounds all attempts at a release.
	releaseTimeout = 15 * time.Second

	// ShutdownGrace is the longest that a write, once begun, goes on.
	ShutdownGrace = writeTimeout + releaseTimeout
)

var (
	// ErrStale means that the target changed after it was read, and that the
	// plan must be made again.
	ErrStale = errors.New("the target keeps changing while it is being written")
	// ErrGone means that the target was deleted, and perhaps recreated.
	ErrGone = errors.New("the target was deleted")
)

// Writer changes targets. Each method returns the newest version of the target
// that it saw, also beside an error.
type Writer struct {
	// Client must not read from a cache.
	Client client.Client
	Mode   Mode

	applyRefused atomic.Bool
}

// Pin says how much of a target must be as it was read for a write to pass.
type Pin int

const (
	// PinVersion refuses the write after any change to the target.
	PinVersion Pin = iota
	// PinSlots refuses it only after a change to the slots that are written,
	// for a target that others update all the time. Only a JSON patch can say
	// that: an apply without a resource version would recreate a removed slot.
	PinSlots
)

// Inject writes the values of the plan, and releases the claim that this makes.
func (w *Writer) Inject(ctx context.Context, t *target.Target, plan Plan, pin Pin) (*target.Target, error) {
	if Claimed(t) {
		// An apply would delete the bundles of an earlier, unreleased one.
		return t, fmt.Errorf("%w: an earlier claim is not released yet", ErrStale)
	}
	if err := errors.Join(ctx.Err(), checkSize(t, plan)); err != nil {
		return t, err
	}

	// A write that is cancelled half-way may still land, and must be released.
	ctx = context.WithoutCancel(ctx)
	began := time.Now()
	written, err := w.write(ctx, t, plan.writes(), pin)
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	if err != nil {
		// The reply may have been lost after the write succeeded.
		written, err = w.diagnose(ctx, t, err)
		latest, releaseErr := w.release(ctx, written, madeByWrite(t)...)
		return latest, errors.Join(err, releaseErr)
	}
	latest, err := w.release(ctx, written, madeByWrite(t)...)
	metrics.ClaimHeld(time.Since(began))
	return latest, cmp.Or(err, checkKept(written, plan))
}

// diagnose reads the target after a failed request. A failed precondition
// looks like any other 409 or 422, so only a new version shows a lost race.
func (w *Writer) diagnose(ctx context.Context, t *target.Target, cause error) (*target.Target, error) {
	latest, err := w.Read(ctx, t.Ref())
	switch {
	case apierrors.IsNotFound(err), err == nil && latest.UID != t.UID:
		return t, ErrGone
	case err != nil:
		return t, explain(cause)
	case latest.ResourceVersion != t.ResourceVersion && (apierrors.IsConflict(cause) || apierrors.IsInvalid(cause)):
		return latest, fmt.Errorf("%w: %w", ErrStale, cause)
	}
	return latest, explain(cause)
}

// Read returns a target as it is now.
func (w *Writer) Read(ctx context.Context, ref target.Ref) (*target.Target, error) {
	_, t, err := w.read(ctx, ref)
	return t, err
}

func (w *Writer) read(ctx context.Context, ref target.Ref) (*unstructured.Unstructured, *target.Target, error) {
	u := ref.Kind.New()
	if err := w.Client.Get(ctx, client.ObjectKey{Name: ref.Name}, u); err != nil {
		return nil, nil, err
	}
	t, err := target.From(u)
	return u, t, err
}
