package lockout

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/controllers/queue"
)

// SetupWithManager subscribes to the refusals of the Lease.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	r.State.LeaseRefusals.Subscribe(func(webhook string) { r.queue.Add(webhook) })
	return r.queue.Register(mgr, queue.Controller[string]{
		Name: "lockout", Reconciler: r, Workers: 1, OnStandby: true,
		Object: func(webhook string) client.ObjectKey { return client.ObjectKey{Name: webhook} },
	})
}
