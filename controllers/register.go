package controllers

import (
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// common is what all controllers have alike.
type common struct {
	mgr                ctrl.Manager
	clock              clock.WithTicker
	synced             func() bool
	minRetry, maxRetry time.Duration
	// onStandby runs the controller on a replica that does not lead, too.
	onStandby bool
}

// register adds a controller to the manager. object names the subject of a key,
// for the log and for the turns in the queue.
func register[K comparable](c common, name string, source *queueSource[K], r reconcile.TypedReconciler[K],
	object func(K) client.ObjectKey, workers int, timeout time.Duration,
) error {
	source.synced = c.synced
	log := c.mgr.GetLogger().WithValues("controller", name)
	return builder.TypedControllerManagedBy[K](c.mgr).
		Named(name).
		WatchesRawSource(source).
		WithOptions(controller.TypedOptions[K]{
			NeedLeaderElection:      new(!c.onStandby),
			MaxConcurrentReconciles: workers,
			ReconciliationTimeout:   timeout,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[K](c.minRetry, c.maxRetry),
			// The default queue takes neither a clock nor an order.
			NewQueue: func(name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
				fair := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{
					Name: name, Queue: newFairQueue(func(key K) string { return object(key).Namespace }),
				})
				return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[K]{
					DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{Name: name, Clock: c.clock, Queue: fair}),
				})
			},
			LogConstructor: func(key *K) logr.Logger {
				if key == nil {
					return log
				}
				return log.WithValues("namespace", object(*key).Namespace, "name", object(*key).Name)
			},
		}).
		Complete(r)
}
