package servers

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// workers bounds the addresses that are probed at a time.
const workers = 32

// SetupWithManager subscribes to the addresses that slots call, and to their Services.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	r.State.Readings.Subscribe(r.bundleChanged)
	r.State.Reprobes.Subscribe(r.reprobe)
	r.State.Objects.Subscribe(func(ref kube.Ref) {
		if ref.Resource == kube.Service {
			r.queue.Add(r.callers.Find(func(a target.Address) bool { return a.Service == ref.ObjectKey })...)
		}
	})
	return r.queue.Register(mgr, queue.Controller[target.Address]{
		Name: "servers", Reconciler: r, Workers: workers,
		Object: func(a target.Address) client.ObjectKey {
			return client.ObjectKey{Namespace: a.Service.Namespace, Name: a.HostPort()}
		},
		Initial: func() []target.Address { return r.callers.Find(func(target.Address) bool { return true }) },
	})
}

// bundleChanged updates the addresses that an injection calls. It enqueues each address that has not been probed
// since the injection's sources changed.
func (r *Reconciler) bundleChanged(change state.Change[state.Key, *state.Reading]) {
	key, b := change.Key, change.Current
	var addresses sets.Set[target.Address]
	if in := r.State.Get(key); in != nil && !in.Suspended && b != nil {
		addresses = b.Addresses
	}
	gained, lost := r.callers.Set(key, addresses.UnsortedList()...)
	for a := range lost {
		r.waiting.Delete(state.Caller{Key: key, Address: a})
		r.queue.Add(a)
	}
	for a := range addresses {
		if gained.Has(a) || !b.Precedes(r.State.Servers.Get(a)) {
			r.waiting.Set(state.Caller{Key: key, Address: a}, true)
			r.queue.Add(a)
		}
	}
}

// reprobe schedules another probe of an address, with a back-off.
func (r *Reconciler) reprobe(caller state.Caller) {
	a := caller.Address
	if !slices.Contains(r.callers.Users(a), caller.Key) {
		return
	}
	r.waiting.Set(caller, true)
	pause := min(r.backoff(a), maxRetry)
	if last := r.State.Servers.Get(a); last != nil {
		pause -= r.Clock.Since(last.Began)
	}
	r.queue.AddAfter(a, max(pause, 0))
}
