// Package queue is how each controller gets its work: from its subscriptions to
// the state, in an order that is fair to namespaces, and on the clock of the process.
package queue

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Timeout bounds a sync.
const Timeout = 15 * time.Second

// Manager is controller-runtime's, with what all queues have alike.
type Manager struct {
	ctrl.Manager
	Clock clock.WithTicker
	// Synced tells whether the caches have filled.
	Synced             func() bool
	MinRetry, MaxRetry time.Duration
}

// Controller describes what works on a queue.
type Controller[K comparable] struct {
	// Name is that in the log and in controller-runtime's metrics.
	Name       string
	Reconciler reconcile.TypedReconciler[K]
	// Object names the subject of a key, for the log and for the turns in the queue.
	Object func(K) client.ObjectKey
	// Initial, if set, returns the keys to begin with.
	Initial func() []K
	Workers int
	// Unbounded is for syncs that bound each of their requests, and need no Timeout.
	Unbounded bool
	// OnStandby runs the controller on a replica that does not lead, too.
	OnStandby bool
}

// Queue takes the keys of one controller. It drops them until that has started, as
// on a standby: a controller begins with all its keys. A channel source would block there instead.
type Queue[K comparable] struct {
	initial func() []K
	synced  toolscache.InformerSynced
	queue   atomic.Pointer[workqueue.TypedRateLimitingInterface[K]]
}

// Add enqueues keys.
func (q *Queue[K]) Add(keys ...K) {
	for _, key := range keys {
		q.AddAfter(key, 0)
	}
}

// AddAfter enqueues a key later.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) {
	if started := q.queue.Load(); started != nil {
		(*started).AddAfter(key, delay)
	}
}

// Register adds a controller for the queue to the manager.
func (q *Queue[K]) Register(mgr Manager, c Controller[K]) error {
	q.initial, q.synced = c.Initial, mgr.Synced
	log := mgr.GetLogger().WithValues("controller", c.Name)
	options := controller.TypedOptions[K]{
		NeedLeaderElection:      new(!c.OnStandby),
		MaxConcurrentReconciles: c.Workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[K](mgr.MinRetry, mgr.MaxRetry),
		// The default queue takes neither a clock nor an order.
		NewQueue: func(name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
			fair := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{
				Name: name, Queue: newFairQueue(func(key K) string { return c.Object(key).Namespace }),
			})
			return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[K]{
				DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{Name: name, Clock: mgr.Clock, Queue: fair}),
			})
		},
		LogConstructor: func(key *K) logr.Logger {
			if key == nil {
				return log
			}
			return log.WithValues("namespace", c.Object(*key).Namespace, "name", c.Object(*key).Name)
		},
	}
	if !c.Unbounded {
		options.ReconciliationTimeout = Timeout
	}
	return builder.TypedControllerManagedBy[K](mgr).Named(c.Name).WatchesRawSource(source[K]{q}).WithOptions(options).Complete(c.Reconciler)
}

// source is a Queue as controller-runtime sees it.
type source[K comparable] struct{ *Queue[K] }

func (source[K]) String() string { return "subscriptions" }

func (s source[K]) Start(_ context.Context, q workqueue.TypedRateLimitingInterface[K]) error {
	s.queue.Store(&q)
	return nil
}

// WaitForSync keeps the controller from deciding on half of the CAInjections or targets.
func (s source[K]) WaitForSync(ctx context.Context) error {
	if !toolscache.WaitForCacheSync(ctx.Done(), s.synced) && !errors.Is(ctx.Err(), context.Canceled) {
		return errors.New("the caches did not fill in time")
	}
	if s.initial != nil {
		s.Add(s.initial()...)
	}
	return nil
}
