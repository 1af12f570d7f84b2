package guard

import (
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// SetupWithManager subscribes to the first mark of each kind. After that, a timer has the guard tried.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	r.State.Versions.Subscribe(func(change state.Change[target.Ref, *target.Target]) {
		old, current, kind := change.Old, change.Current, change.Key.Kind
		if current == nil || current.Marks == "" || kind.Unguarded {
			return
		}
		newMarks := old == nil || old.Marks != current.Marks
		if newMarks && !r.State.Guards.Get(kind).Tried {
			r.queue.Add(kind)
		}
	})
	return r.queue.Register(mgr, queue.Controller[*target.Kind]{
		Name: "guard", Reconciler: r, Object: (*target.Kind).Object, Workers: len(target.BuiltIn),
		Initial: func() []*target.Kind { return target.BuiltIn },
	})
}
