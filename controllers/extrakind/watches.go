package extrakind

import (
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// SetupWithManager subscribes to the CRDs of the kinds.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	kinds := r.State.Kinds.Optional()
	r.State.Versions.Subscribe(func(change state.Change[target.Ref, *target.Target]) {
		for _, kind := range kinds {
			if kind.CRD() == change.Key {
				r.queue.Add(kind)
			}
		}
	})
	return r.queue.Register(mgr, queue.Controller[*target.Kind]{
		Name: "extrakind", Reconciler: r, Object: (*target.Kind).Object, Workers: len(kinds),
		Initial: func() []*target.Kind { return kinds },
	})
}
