package queue

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/internal/target"
)

const (
	// ClaimlessPerTurn is how many writes without a claim may run in place of one write with a claim.
	ClaimlessPerTurn = 2
	// slowAfter is how long a write counts against the limit, and the longest that a status gives way.
	slowAfter = time.Second
)

// Semaphore limits concurrent writes to targets, since a busy API server is slow to take
// the release after an apply. A write that hangs gives up its turn, so that it holds up no other target.
type Semaphore struct {
	clock clock.WithDelayedExecution
	turns *semaphore.Weighted
	// lines let only one write of each kind wait for a turn, except for webhook configurations, which thus mostly go first.
	// They can repair a webhook that stalls other writes, and a write to a CRD slows all that follow by rebuilding its OpenAPI document.
	lines map[*target.Kind]*semaphore.Weighted
	// statuses does the same for statuses, since a bundle is more urgent than the report on another.
	statuses *semaphore.Weighted
}

// NewSemaphore returns one for so many writes with a claim at a time.
func NewSemaphore(limit int, kinds target.Kinds, clock clock.WithDelayedExecution) Semaphore {
	s := Semaphore{
		clock: clock, turns: semaphore.NewWeighted(int64(limit) * ClaimlessPerTurn),
		lines: map[*target.Kind]*semaphore.Weighted{}, statuses: semaphore.NewWeighted(1),
	}
	for _, kind := range kinds {
		if kind != target.Validating && kind != target.Mutating {
			s.lines[kind] = semaphore.NewWeighted(1)
		}
	}
	return s
}

// Acquire waits for a turn to write a target.
func (s Semaphore) Acquire(ctx context.Context, kind *target.Kind, claimless bool) (done func(), err error) {
	if line := s.lines[kind]; line != nil {
		if err := line.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer line.Release(1)
	}
	weight := int64(ClaimlessPerTurn)
	if claimless {
		weight = 1
	}
	if err := s.turns.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	free := sync.OnceFunc(func() { s.turns.Release(weight) })
	timer := s.clock.AfterFunc(slowAfter, free)
	return func() {
		timer.Stop()
		free()
	}, nil
}

// GiveWay lets the writes that wait for a turn go before a status.
func (s Semaphore) GiveWay(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, slowAfter)
	defer cancel()
	if s.statuses.Acquire(ctx, 1) != nil {
		return
	}
	defer s.statuses.Release(1)
	if s.turns.Acquire(ctx, 1) == nil {
		s.turns.Release(1)
	}
}
