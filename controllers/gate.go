package controllers

import (
	"context"
	"sync"
	"time"
)

// patience is how long a write counts against the limit.
const patience = time.Second

// gate limits concurrent writes, since a busy API server is slow to take the
// release after an apply. A write that hangs gives up its turn, so that it
// holds up no other target.
type gate chan struct{}

func (g gate) enter(ctx context.Context) (leave func(), err error) {
	select {
	case g <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	free := sync.OnceFunc(func() { <-g })
	timer := time.AfterFunc(patience, free)
	return func() {
		timer.Stop()
		free()
	}, nil
}
