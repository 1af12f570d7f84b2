package informer

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// optionalGrace is how long the watch of an optional kind may take to come up.
const optionalGrace = 3 * time.Second

// Optional watches a kind that may be absent or forbidden. Its cache
// is apart from the manager's, which would wait for it for ever.
type Optional struct {
	Kind schema.GroupVersionKind
	// Whole is for a kind of target. Of any other, only the metadata is watched.
	Whole bool
	// NewCache returns a cache with these options.
	NewCache func(cache.Options) (cache.Cache, error)

	mu      sync.Mutex
	stop    context.CancelFunc
	health  *Health
	synced  toolscache.InformerSynced
	started time.Time
}

// Ensure starts the watch, unless it runs. It returns an error if the watch is
// failing, and so would miss changes.
func (o *Optional) Ensure(ctx context.Context, handler toolscache.ResourceEventHandler) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stop == nil {
		return o.start(ctx, handler)
	}
	if err := o.health.FailingFor(optionalGrace); err != nil {
		return err
	}
	if !o.synced() && time.Since(o.started) > optionalGrace {
		return cmp.Or(o.health.FailingFor(0), fmt.Errorf("the API server does not answer a list of kind %s", o.Kind.Kind))
	}
	return nil
}

func (o *Optional) start(ctx context.Context, handler toolscache.ResourceEventHandler) error {
	health := &Health{}
	informers, err := o.NewCache(CacheOptions(health))
	if err != nil {
		return err
	}
	var example client.Object = &metav1.PartialObjectMetadata{}
	if o.Whole {
		example = &unstructured.Unstructured{}
	}
	example.GetObjectKind().SetGroupVersionKind(o.Kind)
	informer, err := informers.GetInformer(ctx, example, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(handler)
	if err != nil {
		return err
	}

	// The watch outlives the sync that first needed it.
	ctx, o.stop = context.WithCancel(context.WithoutCancel(ctx))
	o.health, o.synced, o.started = health, registration.HasSynced, time.Now()
	go func() {
		if err := informers.Start(ctx); err != nil {
			health.report(&watchHealth{}, err)
		}
	}()
	return nil
}

// Synced reports whether the handler has had the first list.
func (o *Optional) Synced() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.stop != nil && o.synced()
}

// Stop ends the watch, if it runs.
func (o *Optional) Stop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stop != nil {
		o.stop()
		o.stop = nil
	}
}
