package guard

import (
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/text"
)

// results keeps State.Saved, which tells each injection whether its latest change is in the stored table.
type results struct {
	shared *state.State

	// mu keeps the end of a sync from hiding a change that came during it. Subscribers are told after its release.
	mu sync.Mutex
	// unsaved has the injections that have changed since the last sync began.
	unsaved sets.Set[state.Key]
}

// pend notes that injections have changed. A problem stays as it is, since a status need not wait for a write that fails.
func (r *results) pend(keys []state.Key) {
	r.update(keys, func(key state.Key, saved state.Saved) state.Saved {
		r.unsaved.Insert(key)
		saved.Pending = saved.Pending || saved.Problem == ""
		return saved
	})
}

// begin returns the injections whose changes the next write will store.
func (r *results) begin() sets.Set[state.Key] {
	r.mu.Lock()
	defer r.mu.Unlock()
	unsaved := r.unsaved
	r.unsaved = sets.New[state.Key]()
	return unsaved
}

// finish gives each injection the result of that write.
func (r *results) finish(begun, omitted sets.Set[state.Key], err error) {
	var problem string
	switch {
	case apierrors.IsNotFound(err):
		problem = "the CRD " + guard.TableCRD.Name + " is not installed; apply config/crd"
	case err != nil:
		problem = text.Line(err.Error(), 300)
	}
	r.update(begun.Insert(r.shared.Keys()...).UnsortedList(), func(key state.Key, _ state.Saved) state.Saved {
		if r.shared.Get(key) == nil {
			return state.Saved{}
		}
		return state.Saved{Pending: r.unsaved.Has(key), Omitted: omitted.Has(key), Problem: problem}
	})
}

func (r *results) update(keys []state.Key, next func(state.Key, state.Saved) state.Saved) {
	var changes []state.Change[state.Key, state.Saved]
	r.mu.Lock()
	for _, key := range keys {
		old := r.shared.Saved.Get(key)
		current := next(key, old)
		if current == (state.Saved{}) {
			r.shared.Saved.Delete(key)
		} else {
			r.shared.Saved.Set(key, current)
		}
		if current != old {
			changes = append(changes, state.Change[state.Key, state.Saved]{Key: key, Old: old, Current: current})
		}
	}
	r.mu.Unlock()
	for _, change := range changes {
		r.shared.SavedChanges.Publish(change)
	}
}
