package rotation

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// maxPairs bounds the pairs of certificate and slot, and with them the status.
	maxPairs = 8192
	// headStart is how many certificates every other target may adopt before a ConfigMap or Secret adopts its first. Any
	// tenant can create ConfigMaps and Secrets, and could otherwise use up the budget.
	headStart = 8
)

// withinBudget drops the adopted certificates that exceed the limits. Certificates that a server needs are kept
// first. The targets then take turns, so that no target uses up the room that another needs.
func (a adoption) withinBudget(slots []Slot) adoption {
	if len(a.adopted) == 0 {
		return a
	}
	targets := map[string]*target.Target{}
	for _, slot := range slots {
		targets[slot.hash()] = slot.Target
	}
	type ranked struct {
		adopted
		turn int
	}
	entries := make([]ranked, len(a.adopted))
	for i, entry := range a.adopted {
		entries[i].adopted = entry
	}

	// The slots that are gone count as one target, which is nil.
	taken := map[*target.Target]int{}
	for i, entry := range entries {
		holders := sets.New[*target.Target]()
		for hash := range entry.slots {
			holders.Insert(targets[hash])
		}
		turns := []int{len(entries) + headStart}
		for t := range holders {
			turn := taken[t]
			if t == nil || t.Kind.Keyed {
				turn += headStart
			}
			turns = append(turns, turn)
			taken[t]++
		}
		if len(entry.neededBy) == 0 {
			entries[i].turn = slices.Min(turns)
		}
	}
	slices.SortStableFunc(entries, func(x, y ranked) int { return cmp.Compare(x.turn, y.turn) })

	next, pairs, addresses := adoption{selection: a.selection}, 0, 0
	for _, entry := range entries {
		fits := pairs+len(entry.slots) <= maxPairs && addresses+len(entry.neededBy) <= v1alpha1.MaxServers
		if fits && len(next.adopted) < v1alpha1.MaxAdopted {
			next.adopted = append(next.adopted, entry.adopted)
			pairs, addresses = pairs+len(entry.slots), addresses+len(entry.neededBy)
		}
	}
	return next
}

// full reports whether a further certificate may have been left out.
func (a adoption) full() bool {
	pairs, largest := 0, 0
	for _, entry := range a.adopted {
		pairs, largest = pairs+len(entry.slots), max(largest, len(entry.slots))
	}
	return len(a.adopted) >= v1alpha1.MaxAdopted || pairs+largest > maxPairs
}
