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
	ClaimlessPerTurn = 4
	// slowAfter is how long a write counts against the limit.
	slowAfter = time.Second
	// maxGiveWay is the longest that a status waits for the writes of others.
	maxGiveWay = 5 * time.Second
)

// Semaphore limits concurrent writes to targets, since a busy API server is slow to take
// the release after an apply. A write that hangs gives up its turn, so that it holds up no other target.
type Semaphore struct {
	clock clock.WithDelayedExecution
	turns *semaphore.Weighted
	// crds lets only one CRD wait in line, so that other kinds mostly go first. After a
	// write to a CRD the API server builds its OpenAPI document, which slows all that follow.
	crds *semaphore.Weighted
	// statuses does the same for statuses, since a bundle is more urgent than the report on another.
	statuses *semaphore.Weighted
}

// NewSemaphore returns one for so many writes with a claim at a time.
func NewSemaphore(limit int, clock clock.WithDelayedExecution) Semaphore {
	return Semaphore{
		clock: clock, turns: semaphore.NewWeighted(int64(limit) * ClaimlessPerTurn),
		crds: semaphore.NewWeighted(1), statuses: semaphore.NewWeighted(1),
	}
}

// Acquire waits for a turn to write a target.
func (s Semaphore) Acquire(ctx context.Context, kind *target.Kind, claimless bool) (done func(), err error) {
	if kind == target.CRD {
		if err := s.crds.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer s.crds.Release(1)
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
	ctx, cancel := context.WithTimeout(ctx, maxGiveWay)
	defer cancel()
	if s.statuses.Acquire(ctx, 1) != nil {
		return
	}
	defer s.statuses.Release(1)
	if s.turns.Acquire(ctx, 1) == nil {
		s.turns.Release(1)
	}
}
