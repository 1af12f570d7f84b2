package state

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/text"
)

// Aggregator joins events that differ only in their subject. An event for each
// target would use up the allowance of the events client. The zero value is empty.
type Aggregator[K comparable] struct {
	mu       sync.Mutex
	subjects map[K]map[kube.Event]sets.Set[string]
}

// Add notes an event, whose message is to end with the subject.
func (a *Aggregator[K]) Add(key K, e kube.Event, subject string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.subjects == nil {
		a.subjects = map[K]map[kube.Event]sets.Set[string]{}
	}
	if a.subjects[key] == nil {
		a.subjects[key] = map[kube.Event]sets.Set[string]{}
	}
	if a.subjects[key][e] == nil {
		a.subjects[key][e] = sets.New[string]()
	}
	a.subjects[key][e].Insert(subject)
}

// Take returns the events of a key with their whole messages, and forgets them.
func (a *Aggregator[K]) Take(key K) []kube.Event {
	a.mu.Lock()
	defer a.mu.Unlock()
	var joined []kube.Event
	for e, subjects := range a.subjects[key] {
		e.Message += " " + text.List(sets.List(subjects))
		joined = append(joined, e)
	}
	delete(a.subjects, key)
	return joined
}
