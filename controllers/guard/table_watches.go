package guard

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// SetupWithManager subscribes to all that is in the table, and to its deletion.
func (r *TableWriter) SetupWithManager(mgr queue.Manager) error {
	r.results = results{shared: r.State, unsaved: sets.New[state.Key]()}
	name := r.State.Installation.Name
	r.State.Verdicts.Subscribe(func(state.Change[state.Key, []v1alpha1.ServerStatus]) { r.queue.Add(name) })
	if r.State.Installation.Guard {
		r.State.Changes.Subscribe(func(affected state.Affected) {
			if len(affected.Reassigned) > 0 {
				r.queue.Add(name)
			}
		})
	}
	// A first status waits for the table also without the guard, since the commands tell by it that cagraft is installed.
	r.State.Readings.Subscribe(func(change state.Change[state.Key, *state.Reading]) {
		switch {
		case change.Old == nil, change.Current == nil:
			r.changed(change.Key)
		case r.State.Installation.Guard && change.Old.Revision != change.Current.Revision:
			r.changed(change.Key)
		}
	})
	r.State.Versions.Subscribe(func(change state.Change[target.Ref, *target.Target]) {
		comesOrGoes := change.Old == nil || change.Current == nil
		if change.Key == guard.TableCRD && comesOrGoes {
			r.watch.Stop()
			r.lose()
		}
	})
	r.watch.Example, r.watch.NewCache = kube.InjectionTable.Metadata(), r.NewCache
	r.watch.Handler = kube.OnChange(func(old, current *metav1.PartialObjectMetadata) {
		if cmp.Or(current, old).Name != name {
			return
		}
		// Without a leader, another version may be that of a replica which knows better.
		replaced := current != nil && r.Controller.Lease != "" && current.ResourceVersion != ptr.Deref(r.version.Load(), "")
		if current == nil || replaced {
			r.lose()
		}
	})
	return r.queue.Register(mgr, queue.Controller[string]{
		Name: "guard_table", Reconciler: r, Workers: 1,
		Object:  func(string) client.ObjectKey { return client.ObjectKey{Name: name} },
		Initial: func() []string { return []string{name} },
	})
}

// changed has the status of these injections wait for the table.
func (r *TableWriter) changed(keys ...state.Key) {
	r.results.pend(keys)
	r.queue.Add(r.State.Installation.Name)
}

func (r *TableWriter) lose() {
	r.lost.Store(true)
	r.queue.Add(r.State.Installation.Name)
}
