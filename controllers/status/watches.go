package status

import (
	"maps"
	"slices"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// SetupWithManager subscribes to all that a status follows from.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	r.started = r.Clock.Now()
	r.State.Changes.Subscribe(func(affected state.Affected) { r.report(affected.Injections...) })
	r.State.Readings.Subscribe(func(change state.Change[state.Key, *state.Reading]) { r.report(change.Key) })
	r.State.Writes.Subscribe(func(change state.Change[target.Ref, map[state.Key]state.Write]) {
		r.report(slices.Collect(maps.Keys(change.Current))...)
	})
	r.State.Certificates.Subscribe(func(change state.Change[state.Key, state.Certificate]) { r.report(change.Key) })
	r.State.SavedChanges.Subscribe(func(change state.Change[state.Key, state.Saved]) { r.report(change.Key) })
	r.State.StoredVerdicts.Subscribe(func(stored state.StoredVerdicts) {
		r.State.Verdicts.Set(stored.Key, stored.Servers)
		r.report(stored.Key)
	})
	r.State.OldVersions.Subscribe(func(change state.Change[target.Ref, *conversion.Finding]) { r.report(r.State.Concerned(change.Key)...) })
	r.State.MigrationFailures.Subscribe(func(change state.Change[target.Ref, string]) { r.report(r.State.Concerned(change.Key)...) })
	r.State.Probed.Subscribe(func(key state.Key) { r.report(key) })
	r.State.Guards.Subscribe(func(state.Change[*target.Kind, state.Guard]) { r.report(r.State.Keys()...) })
	r.State.Watches.Subscribe(func(state.Change[*target.Kind, state.Watch]) { r.report(r.State.Keys()...) })
	r.State.PolicyChanges.Subscribe(func(struct{}) { r.report(r.blocked.Keys()...) })
	r.State.Edits.Subscribe(func(edit state.Change[state.Key, *kube.CachedInjection]) {
		if delay, unexpected := r.unexpected(edit.Old, edit.Current); unexpected {
			r.queue.AddAfter(edit.Key, delay)
		}
	})
	return r.queue.Register(mgr, queue.Controller[state.Key]{Name: "status", Reconciler: r, Object: state.Key.Object, Initial: r.State.Keys, Workers: r.Workers})
}

func (r *Reconciler) report(keys ...state.Key) {
	for _, key := range keys {
		r.queue.AddAfter(key, r.delay(key))
	}
}
