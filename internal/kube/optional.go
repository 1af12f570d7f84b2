package kube

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// OptionalGrace is how long the watch of an optional kind may take to come up, or to recover.
const OptionalGrace = 3 * time.Second

// NewCache returns a cache apart from the manager's, which would wait for an absent kind for ever.
type NewCache func(*Health) (cache.Cache, error)

// Optional watches a kind that may be absent or forbidden.
type Optional struct {
	// Example is an empty object of the kind.
	Example  client.Object
	NewCache NewCache
	Handler  toolscache.ResourceEventHandler
	// Changed, if set, is told when the watch has its first list, fails or recovers. It must not block.
	Changed func()

	mu      sync.Mutex
	stop    context.CancelFunc
	running sync.WaitGroup
	health  *Health
	synced  toolscache.InformerSynced
	started time.Time
}

// Ensure starts the watch, unless it runs. It returns an error if the watch is
// failing, and so would miss changes.
func (o *Optional) Ensure(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stop == nil {
		return o.start(ctx)
	}
	if err := o.health.FailingFor(OptionalGrace); err != nil {
		return err
	}
	if !o.synced() && time.Since(o.started) > OptionalGrace {
		return cmp.Or(o.health.FailingFor(0), fmt.Errorf("the API server does not answer a list of kind %s", o.Example.GetObjectKind().GroupVersionKind().Kind))
	}
	return nil
}

func (o *Optional) start(ctx context.Context) error {
	health := &Health{changed: o.Changed}
	informers, err := o.NewCache(health)
	if err != nil {
		return err
	}
	informer, err := informers.GetInformer(ctx, o.Example, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(o.Handler)
	if err != nil {
		return err
	}

	// The watch outlives the sync that first needed it.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	o.running.Go(func() {
		if err := informers.Start(ctx); err != nil {
			health.report(&watchHealth{}, err)
		}
	})
	o.running.Go(func() {
		if toolscache.WaitFor(ctx, "", registration.HasSyncedChecker()) && o.Changed != nil {
			o.Changed()
		}
	})
	o.stop, o.health, o.synced, o.started = cancel, health, registration.HasSynced, time.Now()
	return nil
}

// Synced reports whether the handler has had the first list.
func (o *Optional) Synced() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.stop != nil && o.synced()
}

// Failing reports whether the watch's last request failed, however recently.
func (o *Optional) Failing() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.stop != nil && o.health.FailingFor(0) != nil
}

// Wait returns once a stopped watch calls the handler no more. That can take as long as the informer's back-off.
func (o *Optional) Wait() { o.running.Wait() }

// Stop ends the watch, if it runs.
func (o *Optional) Stop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stop != nil {
		o.stop()
		o.stop = nil
	}
}
