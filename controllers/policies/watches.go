package policies

import (
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/controllers/queue"
)

const onlyKey = "policies"

// SetupWithManager subscribes to nothing: the first sync starts the watches.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	return r.queue.Register(mgr, queue.Controller[string]{
		Name: "policies", Reconciler: r, Workers: 1,
		Object:  func(name string) client.ObjectKey { return client.ObjectKey{Name: name} },
		Initial: func() []string { return []string{onlyKey} },
	})
}

// handler passes over the first list, which is no change.
func (r *Reconciler) handler() toolscache.ResourceEventHandler {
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
func (r *Reconciler) changed() {
	r.queue.Add(onlyKey)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, timer := range r.timers {
		timer.Stop()
	}
	r.timers = nil
	for _, delay := range delays {
		// The subscribers read the clock, which a test's holds locked while it runs a timer.
		r.timers = append(r.timers, r.Clock.AfterFunc(delay, func() { go r.State.PolicyChanges.Publish(struct{}{}) }))
	}
}
