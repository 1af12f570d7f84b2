// Package controllers connects the watches to the state, and the state to the
// controllers in the packages below it. The main flow is
//
//	sources -> inject -> status
//
// and the watches.go of each lists what it subscribes to. docs/architecture.md has the rest.
package controllers

import (
	"context"
	"net"
	"time"

	fluxcontroller "github.com/fluxcd/pkg/runtime/controller"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/extrakind"
	"cagraft.dev/cagraft/controllers/fluxsync"
	"cagraft.dev/cagraft/controllers/guard"
	"cagraft.dev/cagraft/controllers/inject"
	"cagraft.dev/cagraft/controllers/ledger"
	"cagraft.dev/cagraft/controllers/lockout"
	migrationcontroller "cagraft.dev/cagraft/controllers/migration"
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/controllers/selfsigned"
	"cagraft.dev/cagraft/controllers/servers"
	"cagraft.dev/cagraft/controllers/sources"
	"cagraft.dev/cagraft/controllers/status"
	"cagraft.dev/cagraft/controllers/storedversions"
	admission "cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/migration"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// maxOutageDelay bounds the back-off after a failure that may pass by itself.
	// No watch tells when it has, and a webhook may be down until the retry.
	maxOutageDelay = 30 * time.Second
	// spareWorkers is how many further workers there are for each that is meant to be busy. They sit out requests that hang.
	spareWorkers = 1
	// injectionWorkers is how many CAInjections each controller works on at a time. --concurrent is only for targets.
	injectionWorkers = 8
)

// Options configure the controllers.
type Options struct {
	Kinds target.Kinds
	// Client must not read from a cache.
	Client   client.Client
	Manager  *ssa.Manager
	Recorder *kube.Recorder
	NewCache kube.NewCache
	// APIServerCA is the source of the annotation inject-apiserver-ca.
	APIServerCA func() ([]byte, error)
	// Dial connects to the servers that slots call.
	Dial servers.DialFunc
	// Clock tells when certificates expire, and runs the timers.
	Clock clock.WithTickerAndDelayedExecution

	TrustedNamespaces []string
	Annotations       state.Annotations
	// MigratedGroups are the API groups whose stored objects are migrated, after MigrationDelay.
	MigratedGroups []string
	MigrationDelay time.Duration
	ProbeNetworks  servers.Networks
	// Resources are those to watch from the start.
	Resources []*kube.Resource
	// Controller is where this one runs. It has a Lease under leader election.
	Controller   v1alpha1.TableController
	Installation state.Installation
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

type controller interface {
	SetupWithManager(queue.Manager) error
}

// Setup adds the controllers to a manager whose cache has kube.CacheOptions.
func Setup(ctx context.Context, mgr ctrl.Manager, o Options) (Hooks, error) {
	shared := &state.State{Kinds: o.Kinds, Installation: o.Installation, Store: state.NewStore(o.Clock, o.Annotations)}
	synced, err := watch(ctx, mgr.GetCache(), shared, o)
	if err != nil {
		return Hooks{}, err
	}
	minRetry, maxRetry := o.RateLimiter.MinRetryDelay, min(o.RateLimiter.MaxRetryDelay, maxOutageDelay)
	writes := queue.NewSemaphore(o.Concurrent, o.Kinds, o.Clock)
	resolver := &sources.Reconciler{
		State: shared, Client: o.Client, Clock: o.Clock, NewCache: o.NewCache, APIServerCA: o.APIServerCA, Workers: (1 + spareWorkers) * injectionWorkers,
		AnnotationOverlap: o.Annotations.Overlap,
	}

	prober := &servers.Prober{Client: o.Client, Networks: o.ProbeNetworks, Dial: o.Dial, Lookup: net.DefaultResolver.LookupNetIP}
	claims := &admission.Claims{Client: o.Client, Clock: o.Clock}
	all := []controller{
		resolver,
		&inject.Reconciler{
			State: shared, Client: o.Client, Manager: o.Manager, Claims: claims, Clock: o.Clock, Backoff: inject.NewBackoff(minRetry, maxRetry, o.RateLimiter.MaxRetryDelay),
			Workers: (queue.ClaimlessPerTurn + spareWorkers) * o.Concurrent, Semaphore: writes, Probe: prober.Probe,
		},
		&status.Reconciler{
			State: shared, Client: o.Client, Manager: o.Manager, Clock: o.Clock, Recorder: o.Recorder, Workers: injectionWorkers,
			Claims: claims, Writes: writes, LeaderElection: o.Controller.Lease != "",
		},
		&selfsigned.Reconciler{State: shared, Client: o.Client, Clock: o.Clock, Recorder: o.Recorder, Workers: injectionWorkers},
		&servers.Reconciler{State: shared, Clock: o.Clock, Prober: prober},
		&guard.TableWriter{State: shared, Client: o.Client, Clock: o.Clock, NewCache: o.NewCache, Controller: o.Controller},
		&guard.Policies{State: shared, Client: o.Client, Clock: o.Clock, NewCache: o.NewCache, Claims: claims},
		&ledger.Reconciler{State: shared, Client: o.Client, Manager: o.Manager},
		&storedversions.Reconciler{State: shared, Client: o.Client, Manager: o.Manager, Recorder: o.Recorder, MigratedGroups: o.MigratedGroups},
		&fluxsync.Reconciler{State: shared, Client: o.Client, Manager: o.Manager, Claims: claims, Clock: o.Clock},
	}
	if o.Installation.Guard {
		all = append(all, &guard.Effect{State: shared, Client: o.Client})
	}
	if len(o.Kinds.Optional()) > 0 {
		all = append(all, &extrakind.Reconciler{State: shared, Client: o.Client, NewCache: o.NewCache})
	}
	if len(o.MigratedGroups) > 0 {
		migrator, err := migration.New(mgr.GetConfig())
		if err != nil {
			return Hooks{}, err
		}
		all = append(all, &migrationcontroller.Reconciler{State: shared, Migrator: migrator, Recorder: o.Recorder, Groups: o.MigratedGroups, Delay: o.MigrationDelay})
	}
	if o.Controller.Lease != "" {
		all = append(all, &lockout.Reconciler{State: shared, Manager: o.Manager, Recorder: o.Recorder, Resolve: resolver.Resolve})
	}

	queues := queue.Manager{Manager: mgr, Clock: o.Clock, Synced: synced, MinRetry: minRetry, MaxRetry: maxRetry}
	for _, c := range all {
		if err := c.SetupWithManager(queues); err != nil {
			return Hooks{}, err
		}
	}
	return Hooks{Synced: synced, LeaseRefused: shared.LeaseRefusals.Publish}, nil
}
