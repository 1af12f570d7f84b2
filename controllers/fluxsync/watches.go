package fluxsync

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

// SetupWithManager subscribes to the targets that have been freed.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	r.State.Freed.Subscribe(func(t *target.Target) {
		if origin := t.Origin(); flux.Kinds[origin.Kind] != nil {
			r.note(t)
			r.queue.Add(origin)
		}
	})
	// It serves HelmReleases too, under the name that its metrics have.
	return r.queue.Register(mgr, queue.Controller[ownership.Origin]{
		Name: "kustomization", Reconciler: r, Workers: 1,
		Object: func(origin ownership.Origin) client.ObjectKey { return origin.NamespacedName },
	})
}
