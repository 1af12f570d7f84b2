package cli

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	fluxclient "github.com/fluxcd/pkg/runtime/client"
	fluxcontroller "github.com/fluxcd/pkg/runtime/controller"
	"github.com/fluxcd/pkg/runtime/jitter"
	"github.com/fluxcd/pkg/runtime/leaderelection"
	"github.com/fluxcd/pkg/runtime/logger"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	elector "k8s.io/client-go/tools/leaderelection"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/servers"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

var (
	logLevels    = []string{"trace", "debug", "info", "error"}
	logEncodings = []string{"json", "console"}
)

// runOptions are the flags of cagraft run.
type runOptions struct {
	Environment

	kubeconfig        string
	kinds             kindsFlag
	keyed             map[*target.Kind]*bool
	metricsAddr       string
	healthAddr        string
	pprofAddr         string
	eventsAddr        string
	concurrent        int
	watches           rest.Interface
	trustedNamespaces []string
	annotations       state.Annotations
	probeNetworks     servers.Networks
	migration         migrationFlags
	guard             bool
	mode              ssa.Mode
	cacheSyncTimeout  time.Duration

	client      fluxclient.Options
	election    leaderelection.Options
	jitter      jitter.IntervalOptions
	log         logger.Options
	rateLimiter fluxcontroller.RateLimiterOptions
	watch       fluxcontroller.WatchOptions
}

func (o *runOptions) bind(flags *pflag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "The kubeconfig file. The default is $KUBECONFIG, ~/.kube/config or the pod's service account.")
	flags.StringVar(&o.metricsAddr, "metrics-addr", ":8080", "The address of the metrics endpoint; 0 turns it off.")
	flags.StringVar(&o.healthAddr, "health-addr", ":9440", "The address of the health probes; 0 turns them off.")
	flags.StringVar(&o.pprofAddr, "pprof-addr", "", "The address of Go's profiling endpoint, which has no authentication. It is off by default.")
	flags.StringVar(&o.eventsAddr, "events-addr", "", "The URL of Flux's notification-controller. If it is set, cagraft also sends each event there.")
	flags.IntVar(&o.concurrent, "concurrent", 16, "How many targets are written at a time. With the admission policy or the guard, it is twice this number.")
	flags.StringSliceVar(&o.trustedNamespaces, "trusted-namespaces", nil, "The namespaces whose CAInjections may write any slot, including slots that call a Service of another namespace.")
	flags.DurationVar(&o.cacheSyncTimeout, "cache-sync-timeout", 2*time.Minute, "How long the caches may take to fill, or a watch may keep failing, before the process exits.")
	flags.BoolVar(&o.annotations.Enabled, "cert-manager-annotations", false, "Also inject into targets that have one of cainjector's annotations, such as cert-manager.io/inject-ca-from.")
	flags.StringSliceVar(&o.annotations.IgnoredNamespaces, "ignore-namespaces", nil, "The namespaces whose Secrets and Certificates cainjector's annotations may not refer to.")
	flags.DurationVar(&o.annotations.Overlap, "annotation-overlap", math.MaxInt64, "How long a replaced CA stays trusted in a target that is injected because of an annotation.")
	flags.Lookup("annotation-overlap").DefValue = "until it expires"
	o.probeNetworks = servers.Everywhere()
	flags.Var(&o.probeNetworks, "probe-networks", "The networks in which cagraft may connect to webhook servers to check their certificates. A link-local network must be listed explicitly. An empty value turns these probes off.")
	flags.BoolVar(&o.guard, "guard", false, "Mark the injected slots as guarded, so that the guard's admission policies stop a deploy from overwriting their bundles.")
	o.migration.bind(flags, "Migrate the stored objects of each CRD in this API group to its storage version. May be repeated.")
	bindMode(flags, &o.mode)
	o.kinds.bind(flags)
	o.keyed = map[*target.Kind]*bool{}
	for _, kind := range target.Keyed {
		o.keyed[kind] = flags.Bool(kind.Component(), false, "Let CAInjections write into "+kind.Name+"s that have the label "+v1alpha1.InjectKeyLabel+".")
	}

	o.client.BindFlags(flags)
	o.jitter.BindFlags(flags)
	o.log.BindFlags(flags)
	o.rateLimiter.BindFlags(flags)

	o.election.BindFlags(flags)
	o.election.Enable = true
	flags.Lookup("enable-leader-election").DefValue = "true"

	// Flux's third watch flag asks for a label on sources, which need none here.
	watchFlags := pflag.NewFlagSet("watch", pflag.ContinueOnError)
	o.watch.BindFlags(watchFlags)
	flags.AddFlag(watchFlags.Lookup("watch-all-namespaces"))
	flags.AddFlag(watchFlags.Lookup("watch-label-selector"))
}

func bindMode(flags *pflag.FlagSet, mode *ssa.Mode) {
	*mode = ssa.Auto
	flags.Var(mode, "server-side-apply", "Whether to write with server-side apply. With auto, cagraft chooses for each target a way of writing that cannot block an upgrade.")
}

func (o *runOptions) validate() error {
	errs := []error{o.migration.validate()}
	refuseIf := func(wrong bool, format string, args ...any) {
		if wrong {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	refuseIf(o.concurrent < 1, "--concurrent is %d; set it to 1 or more", o.concurrent)
	refuseIf(o.cacheSyncTimeout <= 0, "--cache-sync-timeout is %s; set it above 0", o.cacheSyncTimeout)
	refuseIf(o.annotations.Enabled && o.watch.LabelSelector != "",
		"--cert-manager-annotations needs to see every CAInjection, but --watch-label-selector hides some; drop one of the two flags")
	refuseIf(o.annotations.Overlap < 0, "--annotation-overlap is %s; set it to 0s or more", o.annotations.Overlap)
	for flag, namespaces := range map[string][]string{"trusted-namespaces": o.trustedNamespaces, "ignore-namespaces": o.annotations.IgnoredNamespaces} {
		for i, namespace := range namespaces {
			namespaces[i] = strings.TrimSpace(namespace)
			refuseIf(len(validation.IsDNS1123Label(namespaces[i])) > 0,
				"--%s has %q, which is not a valid namespace name; list exact names, separated by commas", flag, namespace)
		}
	}
	// Flux's logger would fall back to its defaults in silence.
	refuseIf(!slices.Contains(logLevels, o.log.LogLevel),
		"--log-level is %q; use trace, debug, info or error", o.log.LogLevel)
	refuseIf(!slices.Contains(logEncodings, o.log.LogEncoding),
		"--log-encoding is %q; use json or console", o.log.LogEncoding)
	refuseIf(o.rateLimiter.MinRetryDelay <= 0 || o.rateLimiter.MaxRetryDelay < o.rateLimiter.MinRetryDelay,
		"set --min-retry-delay above 0, and --max-retry-delay to at least --min-retry-delay")
	if e := o.election; e.Enable {
		refuseIf(e.LeaseDuration <= e.RenewDeadline,
			"--leader-election-lease-duration is %s; set it above --leader-election-renew-deadline, which is %s", e.LeaseDuration, e.RenewDeadline)
		refuseIf(e.RetryPeriod <= 0 || float64(e.RenewDeadline) <= elector.JitterFactor*float64(e.RetryPeriod),
			"--leader-election-retry-period is %s; set it above 0, and --leader-election-renew-deadline above %v times the retry period", e.RetryPeriod, elector.JitterFactor)
	}
	if o.eventsAddr != "" {
		refuseIf(!isHTTPURL(o.eventsAddr),
			"--events-addr is %q; give a URL such as http://notification-controller.flux-system/", o.eventsAddr)
	}
	return errors.Join(errs...)
}

func isHTTPURL(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return false
	}
	return u.Scheme == "http" || u.Scheme == "https"
}
