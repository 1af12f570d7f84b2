package guard

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// maxSamples bounds the dry runs of one sync.
const maxSamples = 3

// sample is a slot that has our mark.
type sample struct {
	target    *target.Target
	slot      target.Slot
	injection state.Key
}

// cost puts first a slot with a bundle, in a small target: the guard stands aside near the size limit.
func (s sample) cost() int {
	if s.slot.Value() == "" {
		return math.MaxInt
	}
	return s.target.Size.Stored + len(s.target.Slots)*len(s.slot.Value())
}

func (s sample) compare(other sample) int {
	return cmp.Or(cmp.Compare(s.cost(), other.cost()), s.target.Ref().Compare(other.target.Ref()))
}

// samples returns the cheapest of a kind, and then that of some other injections, which differ from sync to sync.
func (r *Effect) samples(kind *target.Kind) []sample {
	cheapest := map[state.Key]sample{}
	for _, t := range r.State.Targets() {
		for _, slot := range t.Slots {
			if t.Kind != kind || !slot.Guarded() || slot.Mark.Installation != r.State.Installation.Name {
				continue
			}
			s := sample{t, slot, state.ParseKey(slot.Mark.InjectedBy)}
			if known, found := cheapest[s.injection]; !found || s.compare(known) < 0 {
				cheapest[s.injection] = s
			}
		}
	}
	all := slices.SortedFunc(maps.Values(cheapest), sample.compare)
	if len(all) <= maxSamples {
		return all
	}
	others := all[1:]
	rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	return all[:maxSamples]
}
