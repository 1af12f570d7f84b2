package controllers

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// news gathers what the target loop did into one event for each kind of deed.
// An event for each target would use up the allowance of the events client.
type news struct {
	mu    sync.Mutex
	deeds map[client.ObjectKey]map[deed]sets.Set[string]
}

// deed is an event's reason, and its message up to the list of targets.
type deed struct{ reason, message string }

func (n *news) add(key client.ObjectKey, reason, message string, ref target.Ref) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.deeds == nil {
		n.deeds = map[client.ObjectKey]map[deed]sets.Set[string]{}
	}
	if n.deeds[key] == nil {
		n.deeds[key] = map[deed]sets.Set[string]{}
	}
	d := deed{reason, message}
	if n.deeds[key][d] == nil {
		n.deeds[key][d] = sets.New[string]()
	}
	n.deeds[key][d].Insert(ref.String())
}

// take returns the deeds of an injection with their whole messages, and forgets them.
func (n *news) take(key client.ObjectKey) []deed {
	n.mu.Lock()
	defer n.mu.Unlock()
	var deeds []deed
	for d, refs := range n.deeds[key] {
		deeds = append(deeds, deed{d.reason, line(d.message + " " + text.List(sets.List(refs)))})
	}
	delete(n.deeds, key)
	return deeds
}
