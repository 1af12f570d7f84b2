package ssa

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cagraft.dev/cagraft/internal/target"
)

const (
	// requestTimeout bounds a write, and then all attempts at its release. It outlasts
	// an admission webhook's default of 10s, so that the API server's own message gets through.
	requestTimeout = 15 * time.Second

	// ShutdownGrace is the longest that a write, once begun, goes on.
	ShutdownGrace = 2 * requestTimeout
)

var (
	// errStale means that the target changed after it was read, and that the
	// plan must be made again.
	errStale = errors.New("the target keeps changing while it is being written")
	// errGone means that the target was deleted, and perhaps recreated.
	errGone = errors.New("the target was deleted")
)

func ignoreRace(err error) error {
	if errors.Is(err, errStale) || errors.Is(err, errGone) {
		return nil
	}
	return err
}

// withTimeout ends the context after requestTimeout, by the manager's clock.
func (m *Manager) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := m.clock.AfterFunc(requestTimeout, func() { cancel(fmt.Errorf("the API server did not answer within %s", requestTimeout)) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// diagnose reads the target after a failed request. A failed precondition
// looks like any other 409 or 422, so only a new version shows a lost race.
func (m *Manager) diagnose(ctx context.Context, t *target.Target, cause error) (*target.Target, error) {
	mayBeRace := apierrors.IsConflict(cause) || apierrors.IsInvalid(cause)
	latest, err := target.Get(ctx, m.client, t.Ref())
	switch {
	case apierrors.IsNotFound(err), err == nil && latest.UID != t.UID:
		return t, errGone
	case err != nil:
		return t, explain(t.Kind, cause)
	case latest.ResourceVersion != t.ResourceVersion && mayBeRace:
		return latest, fmt.Errorf("%w: %w", errStale, cause)
	}
	return latest, explain(t.Kind, cause)
}

// whyEnded replaces the bare "context canceled" of a request that timed out.
func whyEnded(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// reread returns the whole object, of which a Target keeps only a part, and its
// Target. It fails if a decision on t would not hold for that version.
func (m *Manager) reread(ctx context.Context, t *target.Target) (*unstructured.Unstructured, *target.Target, error) {
	u := t.Kind.New()
	if err := m.client.Get(ctx, t.Ref().Object(), u); err != nil {
		latest, err := m.diagnose(ctx, t, whyEnded(ctx, err))
		return nil, latest, err
	}
	if u.GetResourceVersion() == t.ResourceVersion {
		return u, t, nil
	}
	latest, err := t.Kind.From(u)
	switch {
	case err != nil:
		return nil, t, err
	case latest.UID != t.UID:
		return nil, t, errGone
	case !latest.SameAs(t), latest.Claimed():
		return nil, latest, errStale
	}
	return u, latest, nil
}
