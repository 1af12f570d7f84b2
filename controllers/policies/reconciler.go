// Package policies tells when the cluster's admission policies change, so that dry runs need not poll them.
package policies

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
)

// +kubebuilder:rbac:roleName=cagraft-targets,groups=admissionregistration.k8s.io,resources=mutatingadmissionpolicies;mutatingadmissionpolicybindings,verbs=list;watch

// interval is how long it can take to notice that an upgraded cluster serves policies.
const interval = time.Hour

// delays are how long after a change the API server has loaded it as a rule, and at the latest.
var delays = []time.Duration{1500 * time.Millisecond, 10 * time.Second}

// Reconciler owns the watches of policies and their bindings.
type Reconciler struct {
	State    *state.State
	Client   client.Reader
	Clock    clock.WithDelayedExecution
	NewCache kube.NewCache
	Guard    bool

	queue queue.Queue[string]
	// The queue has one worker, which alone uses these.
	watched *kube.Resource
	watches []*kube.Optional

	mu     sync.Mutex
	timers []clock.Timer
}

// Reconcile watches the newest version in which the cluster serves policies, if any.
func (r *Reconciler) Reconcile(ctx context.Context, _ string) (reconcile.Result, error) {
	served, installed, err := kube.FindPolicies(ctx, r.Client)
	if err != nil {
		return reconcile.Result{}, err
	}
	r.State.DropsOrphans.Store(installed)
	if served != r.watched {
		r.watch(ctx, served)
	}
	for _, watch := range r.watches {
		err = errors.Join(err, watch.Ensure(ctx))
	}
	return reconcile.Result{RequeueAfter: interval}, err
}

func (r *Reconciler) watch(ctx context.Context, served *kube.Resource) {
	for _, watch := range r.watches {
		watch.Stop()
	}
	r.watched, r.watches = served, nil
	if served == nil {
		return
	}
	r.State.PolicyChanges.Publish(struct{}{})
	for _, resource := range []*kube.Resource{served, kube.BindingsOf(served)} {
		r.watches = append(r.watches, &kube.Optional{Example: resource.Metadata(), NewCache: r.NewCache, Handler: r.handler()})
	}
	if served.Version == "v1" && !r.Guard {
		log.FromContext(ctx).Info("This cluster can run the guard, which is off; install config/guarded, or upgrade the Helm release once")
	}
}
