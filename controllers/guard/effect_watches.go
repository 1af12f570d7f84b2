package guard

import (
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// SetupWithManager subscribes to the first mark of each kind, and to the policies and the table.
func (r *Effect) SetupWithManager(mgr queue.Manager) error {
	r.State.Versions.Subscribe(func(change state.Change[target.Ref, *target.Target]) {
		old, current, kind := change.Old, change.Current, change.Key.Kind
		if current == nil || current.Marks == "" || kind.Unguarded {
			return
		}
		newMarks := old == nil || old.Marks != current.Marks
		if newMarks && !r.State.Guards.Get(kind).Checked {
			r.queue.Add(kind)
		}
	})
	r.State.PolicyChanges.Subscribe(func(struct{}) { r.tryAgain() })
	r.State.SavedChanges.Subscribe(func(change state.Change[state.Key, state.Saved]) {
		if change.Old.Problem != "" && change.Current.Problem == "" {
			r.tryAgain()
		}
	})
	return r.queue.Register(mgr, queue.Controller[*target.Kind]{
		Name: "guard_effect", Reconciler: r, Object: (*target.Kind).Object, Workers: len(target.BuiltIn),
		Initial: func() []*target.Kind { return target.BuiltIn },
	})
}

func (r *Effect) tryAgain() {
	for _, kind := range target.BuiltIn {
		r.attempts.Delete(kind)
		r.queue.Add(kind)
	}
}
