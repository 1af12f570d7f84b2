package controllers

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// assignment is one injection's share of a target. The target loop carries it
// out and the status loop reports on it, so the two cannot disagree.
type assignment struct {
	bid

	// plan has a decision for each slot that the injection won.
	plan ssa.Plan
	lost []lostSlot
}

// lostSlot is a slot that went to another injection.
type lostSlot struct {
	target.Slot

	winner client.ObjectKey
}

// assign gives each slot to the first bid that selects it, and decides what
// that injection is to do with it.
func assign(t *target.Target, bids []bid, key client.ObjectKey) assignment {
	rank := slices.IndexFunc(bids, func(b bid) bool { return b.key == key })
	if rank < 0 {
		return assignment{}
	}
	a := assignment{bid: bids[rank]}
	for _, slot := range a.Slots {
		if winner := slices.IndexFunc(bids[:rank], func(b bid) bool { return b.Has(slot) }); winner < 0 {
			a.plan = append(a.plan, a.decide(t, slot))
		} else if !a.annotation() { // which gives way in silence
			a.lost = append(a.lost, lostSlot{slot, bids[winner].key})
		}
	}
	return a
}

// active reports whether the injection is in a state to write.
func (a assignment) active() bool {
	return a.injection != nil && !a.suspended && a.resolved() != nil
}

func (in *injection) decide(t *target.Target, slot target.Slot) ssa.Decision {
	res := in.resolved()
	if in.suspended || res == nil || res.bundle().Empty() {
		// With nothing to offer, take nothing from the old injector either.
		return ssa.Decision{Slot: slot}
	}
	return in.policy.Decide(slot, res.bundleFor(t, slot))
}
