package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand"
	"net/http"
	"os"
	"slices"
	"time"

	fluxcontroller "github.com/fluxcd/pkg/runtime/controller"
	"github.com/fluxcd/pkg/runtime/logger"
	"github.com/fluxcd/pkg/runtime/probes"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

func newRunCommand(env Environment) *cobra.Command {
	o := runOptions{Environment: env}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the controller, which injects the CA bundles",
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	o.bind(cmd.Flags())
	return cmd
}

func (o *runOptions) run(ctx context.Context) error {
	//nolint:gosec // jitter needs no secrecy
	if err := errors.Join(o.validate(), o.jitter.SetGlobalJitter(rand.New(sharedSource{}))); err != nil {
		return err
	}
	for _, kind := range target.Keyed {
		if *o.keyed[kind] {
			o.kinds.Kinds = append(slices.Clip(o.kinds.Kinds), kind)
		}
	}
	logger.SetLogger(logger.NewLogger(o.log))
	log := ctrl.Log.WithName("setup")

	config, namespace, err := o.connect(ctx)
	if err != nil {
		return err
	}
	dog := kube.Watchdog{Health: &kube.Health{}, Timeout: o.cacheSyncTimeout}
	o.watches, err = kube.NewRESTClient(config)
	if err != nil {
		return err
	}
	options, err := o.managerOptions(namespace, dog.Health)
	if err != nil {
		return err
	}
	access := kube.Elect(&options, config, client.ObjectKey{Namespace: namespace, Name: o.perShard(leaseName)}, o.election)
	direct, err := kube.NewClient(config, o.kinds.Kinds)
	if err != nil {
		return err
	}
	if err := kube.Preflight(ctx, direct, o.watchedNamespace(namespace), o.resources()); err != nil {
		return err
	}
	if err := kube.MatchCertificateParser(ctx, config); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}

	hooks, err := o.setUp(ctx, mgr, direct, namespace, options.Cache.DefaultNamespaces)
	if err != nil {
		return err
	}
	dog.Synced, access.WebhookFailed = hooks.Synced, hooks.LeaseRefused

	probes.SetupChecks(mgr, log)
	if err := errors.Join(mgr.AddReadyzCheck("caches", dog.Ready), mgr.AddReadyzCheck("leader-election", access.Ready)); err != nil {
		return err
	}

	log.Info("Starting cagraft", "version", currentVersion(), "namespace", namespace, "leaderElection", o.election.Enable, "serverSideApply", o.mode, "guard", o.guard)
	return dog.Supervise(ctx, mgr.Start)
}

func (o *runOptions) setUp(ctx context.Context, mgr ctrl.Manager, direct client.Client, namespace string, namespaces map[string]cache.Config) (controllers.Hooks, error) {
	recorder, err := kube.NewRecorder(mgr, ownership.FieldManager, o.eventsAddr)
	if err != nil {
		return controllers.Hooks{}, err
	}
	config := mgr.GetConfig()
	o.annotations.Namespace = o.watchedNamespace(namespace)
	controller := v1alpha1.TableController{Namespace: namespace, ServesAnnotations: o.annotations.Enabled}
	if o.election.Enable {
		controller.Lease = o.perShard(leaseName)
	}
	return controllers.Setup(ctx, mgr, controllers.Options{
		Kinds:     o.kinds.Kinds,
		Resources: o.resources(),
		Client:    direct,
		Manager:   ssa.NewManager(direct, o.mode, o.Clock),
		Recorder:  recorder,
		NewCache: func(health *kube.Health) (cache.Cache, error) {
			options := kube.CacheOptions(o.watches, o.kinds.Kinds, health)
			options.Scheme, options.Mapper, options.DefaultNamespaces = kube.Scheme(), kube.Mapper(o.kinds.Kinds), namespaces
			return cache.New(config, options)
		},
		APIServerCA: func() ([]byte, error) {
			if config.CAFile != "" { // read each time, since the kubelet renews it
				return os.ReadFile(config.CAFile)
			}
			return config.CAData, nil
		},
		Clock:             o.Clock,
		Dial:              o.Dial,
		TrustedNamespaces: o.trustedNamespaces,
		Annotations:       o.annotations,
		MigratedGroups:    o.migration.groups,
		MigrationDelay:    o.migration.delay,
		ProbeNetworks:     o.probeNetworks,
		Controller:        controller,
		Installation:      o.installation(namespace),
		Concurrent:        o.concurrent,
		RateLimiter:       o.rateLimiter,
	})
}

// resources returns the resources that are watched from the start.
func (o *runOptions) resources() []*kube.Resource {
	if len(o.probeNetworks) == 0 {
		return kube.SourceResources
	}
	return slices.Concat(kube.SourceResources, kube.ServerResources)
}

// watchedNamespace is empty for all namespaces.
func (o *runOptions) watchedNamespace(own string) string {
	if o.watch.AllNamespaces {
		return ""
	}
	return own
}

func (o *runOptions) managerOptions(namespace string, health *kube.Health) (ctrl.Options, error) {
	shard, err := fluxcontroller.GetWatchSelector(o.watch)
	if err != nil {
		return ctrl.Options{}, fmt.Errorf("correct --watch-label-selector: %w", err)
	}
	caches := kube.CacheOptions(o.watches, o.kinds.Kinds, health)
	caches.ByObject = map[client.Object]cache.ByObject{&v1alpha1.CAInjection{}: {Label: shard}}
	if watched := o.watchedNamespace(namespace); watched != "" {
		caches.DefaultNamespaces = map[string]cache.Config{watched: {}}
	}

	return ctrl.Options{
		Scheme:                  kube.Scheme(),
		MapperProvider:          func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return kube.Mapper(o.kinds.Kinds), nil },
		Cache:                   caches,
		Metrics:                 metricsserver.Options{BindAddress: o.metricsAddr},
		PprofBindAddress:        o.pprofAddr,
		HealthProbeBindAddress:  o.healthAddr,
		GracefulShutdownTimeout: new(ssa.ShutdownGrace + 5*time.Second),
	}, nil
}

// sharedSource is safe for concurrent workers, which the source that Flux's
// jitter makes for itself is not.
type sharedSource struct{}

func (sharedSource) Int63() int64 { return rand.Int63() } //nolint:gosec // jitter needs no secrecy
func (sharedSource) Seed(int64)   {}
