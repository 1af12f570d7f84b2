package inject

import (
	"errors"
	"slices"
	"strings"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// SetupWithManager subscribes to the targets, and to the bundles that they are to hold.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	r.State.Changes.Subscribe(func(affected state.Affected) {
		for _, ref := range affected.Targets {
			r.queues[ref.Kind].Add(ref)
		}
	})
	r.State.Readings.Subscribe(r.bundleChanged)
	r.State.PolicyChanges.Subscribe(func(struct{}) {
		for _, ref := range r.State.Writes.Keys() {
			r.queues[ref.Kind].Add(ref) // a claim may no longer be harmless
		}
	})

	r.queues = map[*target.Kind]*queue.Queue[target.Ref]{}
	var errs []error
	for _, kind := range r.State.Kinds {
		name := strings.ToLower(kind.Name)
		if kind.Optional {
			name = kind.CRD().Name // its bare name could be that of another controller
		}
		r.queues[kind] = &queue.Queue[target.Ref]{}
		errs = append(errs, r.queues[kind].Register(mgr, queue.Controller[target.Ref]{
			Name: "inject_" + name, Reconciler: r, Workers: r.Workers, Unbounded: true,
			Object:  target.Ref.Object,
			Initial: func() []target.Ref { return r.State.Refs(kind) },
		}))
	}
	return errors.Join(errs...)
}

// bundleChanged enqueues the targets for which a reading of the sources is news.
func (r *Reconciler) bundleChanged(change state.Change[state.Key, *state.Reading]) {
	in := r.State.Get(change.Key)
	if in == nil || in.Suspended || change.Current.For(in) == nil {
		return
	}
	last, next := change.Old.For(in), change.Current
	changed := last == nil || last.Revision != next.Revision
	for a := range r.State.Assignments(in) {
		if len(a.Won) == 0 {
			continue
		}
		ref := a.Target.Ref()
		newlyAdopted := func(slot target.Slot) bool { return !last.Adopted(a.Target, slot) && next.Adopted(a.Target, slot) }
		if changed || last.Predates(ref, r.State.Store) || slices.ContainsFunc(a.Won, newlyAdopted) {
			r.queues[ref.Kind].Add(ref)
		}
	}
}
