package controllers

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// trigger is the source of one loop, which watches and other loops add to. A
// standby has no queue yet, and needs none: a loop begins with all its keys.
type trigger struct {
	all    func() []client.ObjectKey
	synced []toolscache.InformerSynced
	queue  atomic.Pointer[queue]
}

func (t *trigger) String() string { return "watches" }

func (t *trigger) Start(_ context.Context, q queue) error {
	t.queue.Store(&q)
	return nil
}

// WaitForSync keeps the loop from deciding on half of the CAInjections or targets.
func (t *trigger) WaitForSync(ctx context.Context) error {
	if !toolscache.WaitForCacheSync(ctx.Done(), t.synced...) && !errors.Is(ctx.Err(), context.Canceled) {
		return errors.New("the caches did not fill in time")
	}
	for _, key := range t.all() {
		t.add(key)
	}
	return nil
}

func (t *trigger) add(key client.ObjectKey) { t.addAfter(key, 0) }

func (t *trigger) addAfter(key client.ObjectKey, delay time.Duration) {
	if q := t.queue.Load(); q != nil {
		(*q).AddAfter(reconcile.Request{NamespacedName: key}, delay)
	}
}
