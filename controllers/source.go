package controllers

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// queueSource is the one source of a controller, through which the router
// enqueues. A standby has no queue, and drops its keys: a controller begins with
// all of them. With a channel source, the sender would block there instead.
type queueSource[K comparable] struct {
	initial func() []K
	synced  toolscache.InformerSynced
	queue   atomic.Pointer[workqueue.TypedRateLimitingInterface[K]]
}

func (s *queueSource[K]) String() string { return "watches" }

func (s *queueSource[K]) Start(_ context.Context, q workqueue.TypedRateLimitingInterface[K]) error {
	s.queue.Store(&q)
	return nil
}

// WaitForSync keeps the controller from deciding on half of the CAInjections or targets.
func (s *queueSource[K]) WaitForSync(ctx context.Context) error {
	if !toolscache.WaitForCacheSync(ctx.Done(), s.synced) && !errors.Is(ctx.Err(), context.Canceled) {
		return errors.New("the caches did not fill in time")
	}
	if s.initial != nil {
		s.enqueue(s.initial()...)
	}
	return nil
}

func (s *queueSource[K]) enqueue(keys ...K) {
	for _, key := range keys {
		s.enqueueAfter(key, 0)
	}
}

func (s *queueSource[K]) enqueueAfter(key K, delay time.Duration) {
	if q := s.queue.Load(); q != nil {
		(*q).AddAfter(key, delay)
	}
}
