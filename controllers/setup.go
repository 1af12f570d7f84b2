package controllers

import (
	"context"
	"errors"
	"slices"
	"strings"

	fluxcontroller "github.com/fluxcd/pkg/runtime/controller"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/internal/inventory"
	"cagraft.dev/cagraft/internal/target"
)

// spareWorkers is how many workers a loop has for each that is meant to be busy.
// The spare ones sit out requests that hang.
const spareWorkers = 4

// Setup adds the loops to a manager whose cache has inventory.CacheOptions. It
// returns a function that tells whether the caches have filled.
func Setup(ctx context.Context, mgr ctrl.Manager, opts Options) (synced func() bool, err error) {
	c := &controller{
		Options:      opts,
		roster:       newRoster(),
		inventory:    inventory.New(),
		outbox:       outbox{opts.Events, make(chan event, outboxSize)},
		targetOutbox: outbox{opts.TargetEvents, make(chan event, outboxSize)},
		started:      opts.Clock.Now(),
		gate:         make(gate, opts.Concurrent),
		targets:      map[*target.Kind]*trigger{},
	}
	informers, err := c.watch(ctx, mgr.GetCache())
	if err != nil {
		return nil, err
	}

	errs := []error{mgr.Add(c.outbox), mgr.Add(c.targetOutbox)}
	limits := opts.RateLimiter
	limits.MaxRetryDelay = min(limits.MaxRetryDelay, maxOutageDelay)
	loop := func(name string, workers int, all func() []client.ObjectKey, r reconcile.Func) *trigger {
		t := &trigger{all: all, synced: informers}
		errs = append(errs, ctrl.NewControllerManagedBy(mgr).
			Named(name).
			WatchesRawSource(t).
			WithOptions(runtimecontroller.Options{MaxConcurrentReconciles: workers, RateLimiter: fluxcontroller.GetRateLimiter(limits)}).
			Complete(r))
		return t
	}

	c.bundles = loop("bundle", spareWorkers*opts.Concurrent, c.roster.keys, c.reconcileBundle)
	c.statuses = loop("status", opts.Concurrent, c.roster.keys, c.reconcileStatus)
	c.issuers = loop("issuer", opts.Concurrent, c.roster.keys, c.reconcileIssuer)
	c.deployers = loop("kustomization", 1, func() []client.ObjectKey { return nil }, c.reconcileDeployer)
	for _, kind := range target.Kinds {
		c.targets[kind] = loop(strings.ToLower(kind.Name), spareWorkers*opts.Concurrent,
			func() []client.ObjectKey { return c.targetKeys(kind) },
			func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				return c.reconcileTarget(ctx, target.Ref{Kind: kind, Name: req.Name})
			})
	}

	return func() bool {
		return !slices.ContainsFunc(informers, func(hasSynced toolscache.InformerSynced) bool { return !hasSynced() })
	}, errors.Join(errs...)
}

func (c *controller) targetKeys(kind *target.Kind) []client.ObjectKey {
	var keys []client.ObjectKey
	for _, e := range c.inventory.Filter(func(t *target.Target) bool { return t.Kind == kind }) {
		keys = append(keys, client.ObjectKey{Name: e.Name})
	}
	return keys
}
