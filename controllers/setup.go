// Package controllers connects the watches to the reconcilers in the packages
// below it. The main flow is
//
//	sources -> bundle -> target -> status
//
// and router.go lists each thing that enqueues a key. docs/architecture.md says
// who owns which state.
package controllers

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	fluxcontroller "github.com/fluxcd/pkg/runtime/controller"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/controllers/annotation"
	"cagraft.dev/cagraft/controllers/bundle"
	"cagraft.dev/cagraft/controllers/extrakind"
	"cagraft.dev/cagraft/controllers/fluxsync"
	"cagraft.dev/cagraft/controllers/guard"
	"cagraft.dev/cagraft/controllers/issuer"
	"cagraft.dev/cagraft/controllers/lockout"
	probecontroller "cagraft.dev/cagraft/controllers/probe"
	"cagraft.dev/cagraft/controllers/status"
	targetcontroller "cagraft.dev/cagraft/controllers/target"
	"cagraft.dev/cagraft/internal/events"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/probe"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/targetcache"
)

const (
	// reconcileTimeout bounds a sync. Those over targets have none, since the
	// manager bounds each of their requests.
	reconcileTimeout = 15 * time.Second
	// maxOutageDelay bounds the back-off after a failure that may pass by itself.
	// No watch tells when it has, and a webhook may be down until the retry.
	maxOutageDelay = 30 * time.Second
	// spareWorkers is how many workers there are for each that is meant to be
	// busy. The spare ones sit out requests that hang.
	spareWorkers = 4
	// probeWorkers bounds the addresses that are probed at a time.
	probeWorkers = 32
)

// Options configure the controllers.
type Options struct {
	// Client must not read from a cache.
	Client   client.Client
	Manager  *ssa.Manager
	Recorder *events.Recorder
	// NewCache makes the cache of a watch that comes and goes with a CRD.
	NewCache func(cache.Options) (cache.Cache, error)
	// APIServerCA is the source of the annotation inject-apiserver-ca.
	APIServerCA func() ([]byte, error)
	// Dial connects to the servers that slots call.
	Dial probe.DialFunc
	// Clock tells when certificates expire, and runs the timers.
	Clock clock.WithTickerAndDelayedExecution

	TrustedNamespaces []string
	Annotations       injection.Annotations
	ProbeNetworks     probe.Networks
	LeaderElection    bool
	Guard             bool
	// Installation tells this one's marks from those of others.
	Installation string
	// Concurrent is how many targets are written at a time.
	Concurrent  int
	RateLimiter fluxcontroller.RateLimiterOptions
}

// Hooks connect the controllers to the process around them.
type Hooks struct {
	// Synced tells whether the caches have filled.
	Synced func() bool
	// LeaseRefused is to be told the name of a webhook that fails for the Lease.
	LeaseRefused func(webhook string)
}

// Setup adds the controllers to a manager whose cache has informer.CacheOptions.
func Setup(ctx context.Context, mgr ctrl.Manager, o Options) (Hooks, error) {
	store := injection.NewStore()
	r := &router{
		trustedNamespaces: o.TrustedNamespaces, store: store, optional: newOptionalWatches(o.NewCache),
		targets: map[*target.Kind]*queueSource[target.Ref]{},
	}
	targetCache := targetcache.New(o.Clock, r.targetChanged)
	backoff := targetcontroller.Backoff{
		Min: o.RateLimiter.MinRetryDelay, Max: min(o.RateLimiter.MaxRetryDelay, maxOutageDelay), MaxRefused: o.RateLimiter.MaxRetryDelay,
	}

	r.probe = &probecontroller.Reconciler{
		Prober: &probe.Prober{Client: o.Client, Networks: o.ProbeNetworks, Dial: o.Dial, Lookup: net.DefaultResolver.LookupNetIP, Watch: watchServers(r, o.NewCache)},
		Clock:  o.Clock,
		Probed: r.probed,
	}
	r.bundle = &bundle.Reconciler{
		Loader: source.Loader{Client: o.Client, APIServerCA: o.APIServerCA, EnsureWatch: r.ensureWatch},
		Clock:  o.Clock, Injections: store, History: targetCache, Servers: r.probe.Servers(), AnnotationOverlap: o.Annotations.Overlap,
		Resolved: r.bundleResolved, Reprobe: r.reprobe,
	}
	r.issuer = &issuer.Reconciler{
		Client: o.Client, Clock: o.Clock, Recorder: o.Recorder, Injections: store, Bundles: r.bundle.Bundles(),
		Issued: r.certificateChanged,
	}
	targets := &targetcontroller.Reconciler{
		Manager: o.Manager, Clock: o.Clock, Backoff: backoff, Semaphore: make(targetcontroller.Semaphore, o.Concurrent),
		Injections: store, Bundles: r.bundle.Bundles(), Cache: targetCache,
		Installation: o.Installation, Guard: o.Guard, Annotations: o.Annotations,
		Synced: r.outcomeChanged, ClaimRemoved: r.claimRemoved, Reread: r.reread,
	}
	r.status = &status.Reconciler{
		Client: o.Client, Manager: o.Manager, Clock: o.Clock, Recorder: o.Recorder, Started: o.Clock.Now(), LeaderElection: o.LeaderElection,
		Injections: store, Bundles: r.bundle.Bundles(), Writes: targets.Writes(), Certificates: r.issuer.Certificates(), Servers: r.probe.Servers(),
		Summarized: r.summaryChanged, Reread: r.reread, Reprobe: r.reprobe,
	}
	targets.Event = r.status.QueueEvent
	r.fluxsync = &fluxsync.Reconciler{Client: o.Client, Manager: o.Manager, Clock: o.Clock, Injections: store}
	r.guard = &guard.Reconciler{Manager: o.Manager, Injections: store, Installation: o.Installation, Changed: r.guardChanged}
	extraKinds := &extrakind.Reconciler{
		Client: o.Client, NewCache: o.NewCache, Injections: store, Handler: onTargetChange(targetCache),
		Gone: targetCache.Forget, Changed: r.watchChanged,
	}
	r.status.Watches, r.bundle.Watches, r.issuer.Watches = extraKinds.Watches(), extraKinds.Watches(), extraKinds.Watches()
	if o.Guard {
		r.bundle.MarkAs, r.status.Guards = o.Installation, r.guard.Guards()
	}
	lockouts := &lockout.Reconciler{
		Manager: o.Manager, Recorder: o.Recorder, Injections: store, Resolve: r.bundle.Resolve, Annotations: o.Annotations,
	}
	annotations := &annotation.Reconciler{
		Recorder: o.Recorder, Injections: store, Bundles: r.bundle.Bundles(), Summaries: r.status.Summaries(), Annotations: o.Annotations,
		Changed: r.injectionChanged,
	}

	synced, err := watch(ctx, mgr.GetCache(), r, targetCache)
	if err != nil {
		return Hooks{}, err
	}
	shared := common{mgr: mgr, clock: o.Clock, synced: synced, minRetry: backoff.Min, maxRetry: backoff.Max}
	r.bundles.initial, r.statuses.initial, r.issuers.initial = store.Keys, store.Keys, store.Keys
	r.probes.initial = r.probe.All
	errs := []error{
		register(shared, "bundle", &r.bundles, r.bundle, objectKey, spareWorkers*o.Concurrent, reconcileTimeout),
		register(shared, "status", &r.statuses, r.status, objectKey, o.Concurrent, reconcileTimeout),
		register(shared, "issuer", &r.issuers, r.issuer, objectKey, o.Concurrent, reconcileTimeout),
		register(shared, "probe", &r.probes, r.probe, func(a target.Address) client.ObjectKey {
			return client.ObjectKey{Namespace: a.Service.Namespace, Name: a.HostPort()}
		}, probeWorkers, reconcileTimeout),
		// It serves HelmReleases too, under the name that its metrics have always had.
		register(shared, "kustomization", &r.deployers, r.fluxsync,
			func(origin target.Origin) client.ObjectKey { return origin.NamespacedName }, 1, reconcileTimeout),
	}
	if o.Annotations.Enabled {
		r.annotations.initial = func() []injection.Key { return annotationKeys(store) }
		errs = append(errs, register(shared, "annotation", &r.annotations, annotations, objectKey, 1, reconcileTimeout))
	}
	if o.Guard {
		r.guards.initial = func() []*target.Kind { return target.BuiltIn }
		errs = append(errs, register(shared, "guard", &r.guards, r.guard, kindKey, len(target.BuiltIn), reconcileTimeout))
	}
	if extra := target.ExtraKinds(); len(extra) > 0 {
		r.extraKinds.initial = func() []*target.Kind { return extra }
		errs = append(errs, register(shared, "extrakind", &r.extraKinds, extraKinds, kindKey, len(extra), reconcileTimeout))
	}
	if o.LeaderElection {
		standby := shared
		standby.onStandby = true
		errs = append(errs, register(standby, "lockout", &r.lockouts, lockouts,
			func(webhook string) client.ObjectKey { return client.ObjectKey{Name: webhook} }, 1, reconcileTimeout))
	}
	for _, kind := range target.Kinds {
		r.targets[kind] = &queueSource[target.Ref]{initial: func() []target.Ref { return targetKeys(store, kind) }}
		name := strings.ToLower(kind.Name)
		if kind.Extra {
			name = kind.CRD().Name
		}
		errs = append(errs, register(shared, name, r.targets[kind], targets,
			func(ref target.Ref) client.ObjectKey { return client.ObjectKey{Name: ref.Name} }, spareWorkers*o.Concurrent, 0))
	}
	return Hooks{Synced: synced, LeaseRefused: r.leaseRefused}, errors.Join(errs...)
}

func objectKey(key injection.Key) client.ObjectKey { return key.ObjectKey }

func kindKey(kind *target.Kind) client.ObjectKey { return client.ObjectKey{Name: kind.Name} }

func annotationKeys(store injection.Reader) []injection.Key {
	var keys []injection.Key
	for _, t := range store.Targets() {
		if t.InjectorAnnotation() != "" {
			keys = append(keys, injection.AnnotationKey(t.Reference()))
		}
	}
	return keys
}

func targetKeys(store injection.Reader, kind *target.Kind) []target.Ref {
	var refs []target.Ref
	for _, t := range store.Targets() {
		if t.Kind == kind {
			refs = append(refs, t.Ref())
		}
	}
	return refs
}
