package guard

import (
	"context"
	"errors"
	"sync"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
)

// +kubebuilder:rbac:roleName=cagraft-targets,groups=admissionregistration.k8s.io,resources=mutatingadmissionpolicies;mutatingadmissionpolicybindings,verbs=list;watch

// discoverEvery is how long it can take to notice that an upgraded cluster serves policies.
const discoverEvery = time.Hour

// delays are how long after a change the API server has loaded it as a rule, and at the latest.
var delays = []time.Duration{1500 * time.Millisecond, 10 * time.Second}

// Policies tells when the cluster's admission policies change, so that dry runs need not poll them.
type Policies struct {
	State    *state.State
	Client   client.Reader
	Clock    clock.WithDelayedExecution
	NewCache kube.NewCache
	Claims   *guard.Claims

	queue queue.Queue[string]
	// The queue has one worker, which alone uses these.
	watched *kube.Resource
	watches []*kube.Optional

	mu     sync.Mutex
	timers []clock.Timer
}

// Reconcile watches the newest version in which the cluster serves policies, if any.
func (r *Policies) Reconcile(ctx context.Context, _ string) (reconcile.Result, error) {
	found, err := guard.FindPolicies(ctx, r.Client)
	if err != nil {
		return reconcile.Result{}, err
	}
	if found.Served != r.watched {
		r.watch(ctx, found.Served)
	}
	for _, watch := range r.watches {
		err = errors.Join(err, watch.Ensure(ctx))
	}
	return reconcile.Result{RequeueAfter: discoverEvery}, err
}

func (r *Policies) watch(ctx context.Context, served *kube.Resource) {
	for _, watch := range r.watches {
		watch.Stop()
	}
	r.watched, r.watches = served, nil
	if served == nil {
		return
	}
	r.publish()
	for _, resource := range []*kube.Resource{served, kube.BindingsOf(served)} {
		r.watches = append(r.watches, &kube.Optional{Example: resource.Metadata(), NewCache: r.NewCache, Handler: r.handler()})
	}
	if served.Version == "v1" && !r.State.Installation.Guard {
		log.FromContext(ctx).Info("This cluster can run the guard, which is off; install config/guarded, or upgrade the Helm release once")
	}
}

const onlyKey = "policies"

// SetupWithManager subscribes to nothing: the first sync starts the watches.
func (r *Policies) SetupWithManager(mgr queue.Manager) error {
	return r.queue.Register(mgr, queue.Controller[string]{
		Name: "guard_policies", Reconciler: r, Workers: 1,
		Object:  func(name string) client.ObjectKey { return client.ObjectKey{Name: name} },
		Initial: func() []string { return []string{onlyKey} },
	})
}

// handler passes over the first list, which is no change.
func (r *Policies) handler() toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(_ any, first bool) {
			if !first {
				r.changed()
			}
		},
		UpdateFunc: func(old, current any) {
			if old != current { // a resync repeats the object
				r.changed()
			}
		},
		DeleteFunc: func(any) { r.changed() },
	}
}

// changed tells the subscribers once the API server acts on the change.
func (r *Policies) changed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, timer := range r.timers {
		timer.Stop()
	}
	r.timers = nil
	for _, delay := range delays {
		// The subscribers read the clock, which a test's holds locked while it runs a timer.
		r.timers = append(r.timers, r.Clock.AfterFunc(delay, func() { go r.publish() }))
	}
}

func (r *Policies) publish() {
	r.Claims.Forget()
	r.State.PolicyChanges.Publish(struct{}{})
}
