package fluxsync

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// SetupWithManager subscribes to the targets that have been freed.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	r.State.Freed.Subscribe(func(t *target.Target) { r.note(t.Origin(), t.Ref()) })
	r.State.Repaired.Subscribe(func(repair state.Repair) { r.note(repair.Deployer, repair.CRD) })
	r.State.Versions.Subscribe(func(change state.Change[target.Ref, *target.Target]) {
		// The old stored version no longer blocks the deployer, no matter who migrated the objects.
		if change.Old != nil && change.Current != nil && len(change.Current.Versions.Old) < len(change.Old.Versions.Old) {
			r.note(change.Current.Origin(), change.Key)
		}
	})
	// This one controller serves both Kustomizations and HelmReleases.
	return r.queue.Register(mgr, queue.Controller[ownership.Origin]{
		Name: "fluxsync", Reconciler: r, Workers: 1,
		Object: func(origin ownership.Origin) client.ObjectKey { return origin.NamespacedName },
	})
}
