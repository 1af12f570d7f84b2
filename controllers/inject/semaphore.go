package inject

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/internal/target"
)

// slowAfter is how long a write counts against the limit.
const slowAfter = time.Second

// Semaphore limits concurrent writes, since a busy API server is slow to take
// the release after an apply. A write that hangs gives up its turn, so that it
// holds up no other target.
type Semaphore struct {
	turns chan struct{}
	// crds lets only one CRD wait in line, so that other kinds mostly go first. After a
	// write to a CRD the API server builds its OpenAPI document, which slows all that follow.
	crds chan struct{}
}

// NewSemaphore returns one for so many writes at a time.
func NewSemaphore(limit int) Semaphore {
	return Semaphore{turns: make(chan struct{}, limit), crds: make(chan struct{}, 1)}
}

func (s Semaphore) acquire(ctx context.Context, kind *target.Kind, clock clock.WithDelayedExecution) (done func(), err error) {
	if kind == target.CRD {
		s.crds <- struct{}{}
		defer func() { <-s.crds }()
	}
	select {
	case s.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	free := sync.OnceFunc(func() { <-s.turns })
	timer := clock.AfterFunc(slowAfter, free)
	return func() {
		timer.Stop()
		free()
	}, nil
}
