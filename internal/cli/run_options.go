package cli

import (
	"errors"
	"fmt"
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
	elector "k8s.io/client-go/tools/leaderelection"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/internal/ssa"
)

var (
	logLevels    = []string{"trace", "debug", "info", "error"}
	logEncodings = []string{"json", "console"}
)

// runOptions are the flags of cagraft run.
type runOptions struct {
	clock clock.WithTickerAndDelayedExecution

	kubeconfig        string
	metricsAddr       string
	healthAddr        string
	eventsAddr        string
	concurrent        int
	trustedNamespaces []string
	annotations       bool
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
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "The kubeconfig file. By default KUBECONFIG, ~/.kube/config or the pod's service account.")
	flags.StringVar(&o.metricsAddr, "metrics-addr", ":8080", "The address of the metrics endpoint; 0 turns it off.")
	flags.StringVar(&o.healthAddr, "health-addr", ":9440", "The address of the health probes; 0 turns them off.")
	flags.StringVar(&o.eventsAddr, "events-addr", "", "The URL of Flux's notification-controller, which then gets each event too.")
	flags.IntVar(&o.concurrent, "concurrent", 4, "How many targets are written at a time, while a write makes a claim.")
	flags.StringSliceVar(&o.trustedNamespaces, "trusted-namespaces", nil, "The namespaces whose CAInjections may write any slot.")
	flags.DurationVar(&o.cacheSyncTimeout, "cache-sync-timeout", 2*time.Minute, "How long the caches may take to fill, or a watch may keep failing, before the process exits.")
	flags.BoolVar(&o.annotations, "cert-manager-annotations", false, "Also serve the targets that have one of cainjector's annotations.")
	flags.BoolVar(&o.guard, "guard", false, "Mark the injected slots, so that the guard's admission policy keeps their bundles.")
	bindMode(flags, &o.mode)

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
	flags.Var(mode, "server-side-apply", "Whether to write by server-side apply. auto does, until the API server refuses it.")
}

func (o *runOptions) validate() error {
	var errs []error
	refuseIf := func(wrong bool, format string, args ...any) {
		if wrong {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	refuseIf(o.concurrent < 1, "--concurrent is %d; set it to 1 or more", o.concurrent)
	refuseIf(o.cacheSyncTimeout <= 0, "--cache-sync-timeout is %s; set it above 0", o.cacheSyncTimeout)
	refuseIf(o.annotations && (o.watch.LabelSelector != "" || !o.watch.AllNamespaces),
		"--cert-manager-annotations must see every CAInjection and source; drop it, or drop --watch-label-selector and --watch-all-namespaces=false")
	for i, namespace := range o.trustedNamespaces {
		o.trustedNamespaces[i] = strings.TrimSpace(namespace)
		refuseIf(len(validation.IsDNS1123Label(o.trustedNamespaces[i])) > 0,
			"--trusted-namespaces has %q, which is no namespace name; list exact names, separated by commas", namespace)
	}
	// Flux's logger would fall back to its defaults in silence.
	refuseIf(!slices.Contains(logLevels, o.log.LogLevel),
		"--log-level is %q; use trace, debug, info or error", o.log.LogLevel)
	refuseIf(!slices.Contains(logEncodings, o.log.LogEncoding),
		"--log-encoding is %q; use json or console", o.log.LogEncoding)
	refuseIf(o.rateLimiter.MinRetryDelay <= 0 || o.rateLimiter.MaxRetryDelay < o.rateLimiter.MinRetryDelay,
		"set --min-retry-delay above 0, and --max-retry-delay no lower than it")
	if e := o.election; e.Enable {
		refuseIf(e.LeaseDuration <= e.RenewDeadline,
			"--leader-election-lease-duration is %s; set it above --leader-election-renew-deadline, which is %s", e.LeaseDuration, e.RenewDeadline)
		refuseIf(e.RetryPeriod <= 0 || float64(e.RenewDeadline) <= elector.JitterFactor*float64(e.RetryPeriod),
			"--leader-election-retry-period is %s; set it above 0, and --leader-election-renew-deadline above %v times that", e.RetryPeriod, elector.JitterFactor)
	}
	if o.eventsAddr != "" {
		u, err := url.Parse(o.eventsAddr)
		refuseIf(err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https",
			"--events-addr is %q; give a URL such as http://notification-controller.flux-system/", o.eventsAddr)
	}
	return errors.Join(errs...)
}
