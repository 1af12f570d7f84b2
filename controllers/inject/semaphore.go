package inject

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// slowAfter is how long a write counts against the limit.
const slowAfter = time.Second

// Semaphore limits concurrent writes to its capacity, since a busy API server
// is slow to take the release after an apply. A write that hangs gives up its
// turn, so that it holds up no other target.
type Semaphore chan struct{}

func (s Semaphore) acquire(ctx context.Context, clock clock.WithDelayedExecution) (done func(), err error) {
	select {
	case s <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	free := sync.OnceFunc(func() { <-s })
	timer := clock.AfterFunc(slowAfter, free)
	return func() {
		timer.Stop()
		free()
	}, nil
}
