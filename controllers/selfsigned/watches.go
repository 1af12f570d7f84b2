package selfsigned

import (
	"time"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// minDelay gathers many changes into one sync.
	minDelay = 50 * time.Millisecond
	// delayPerTarget keeps the number of syncs in a rollout constant, since each looks at all targets.
	delayPerTarget = time.Millisecond
)

// SetupWithManager subscribes to the Secrets, and to the state that shows which slots have the next CA.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	r.State.Objects.Subscribe(func(ref kube.Ref) { r.queue.Add(r.secrets.Users(ref)...) })
	r.State.Changes.Subscribe(func(affected state.Affected) { r.revisit(affected.Injections...) })
	r.State.Readings.Subscribe(func(change state.Change[state.Key, *state.Reading]) { r.revisit(change.Key) })
	r.State.Watches.Subscribe(func(state.Change[*target.Kind, state.Watch]) { r.revisit(r.State.Keys()...) })
	return r.queue.Register(mgr, queue.Controller[state.Key]{Name: "selfsigned", Reconciler: r, Object: state.Key.Object, Initial: r.State.Keys, Workers: r.Workers})
}

// revisit enqueues the injections that issue a certificate, and those that may just have stopped issuing one.
func (r *Reconciler) revisit(keys ...state.Key) {
	for _, key := range keys {
		in := r.State.Get(key)
		if in == nil || in.Issues() || r.secrets.Has(key) {
			r.queue.AddAfter(key, max(minDelay, time.Duration(r.State.Matches(key))*delayPerTarget))
		}
	}
}
