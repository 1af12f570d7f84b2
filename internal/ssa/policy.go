package ssa

import (
	"slices"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

// FieldOwnerPolicy says who writes a slot, and how it treats the other field
// managers. Flux's resource manager always forces ownership, so conflicts are
// decided here.
type FieldOwnerPolicy struct {
	// Owner holds its claim only from a write until the release.
	Owner string
	// TakeOverFrom lists the managers whose claims are removed.
	TakeOverFrom []string
	// OnConflict says what to do about any other manager's value.
	OnConflict v1alpha1.ConflictPolicy
}

// PolicyFor returns the policy of a spec.fieldOwnership.
func PolicyFor(spec v1alpha1.FieldOwnership) FieldOwnerPolicy {
	return FieldOwnerPolicy{Owner: ownership.FieldManager, TakeOverFrom: spec.TakeOverFrom, OnConflict: spec.OnConflict}
}

// Desired is what a slot is to hold. An empty bundle leaves its value alone.
type Desired struct {
	Slot   target.Slot
	Bundle bundle.Bundle
	// Mark, unless it is empty, is to go with the bundle.
	Mark target.Mark
	// Unmark is set if the mark has no room, and is to go instead.
	Unmark bool
	// TooLarge is set if Bundle lacks a current CA, for which there is no room.
	TooLarge bool
	// Foreign is set if Bundle is another injector's, and is only to be put back.
	Foreign bool
}

// Decision is what to do with one slot.
type Decision struct {
	Slot target.Slot
	// Want is what the slot is to hold.
	Want bundle.Bundle
	// Foreign is that of Desired.
	Foreign bool
	// Write is the value to write. It is empty if the value stays.
	Write bundle.Bundle
	// Evict lists the managers whose claims are to be removed.
	Evict []string
	// Blockers are those of them that lose all of the slot, and not only its caBundle.
	Blockers []string
	// YieldTo lists the managers for whose sake a wrong value stays.
	YieldTo []string
	// Mark is the one to set, if it is not there yet.
	Mark target.Mark
	// Unmark are those to remove.
	Unmark []target.Mark
	// NoRoomForBundle and NoRoomForMark tell what the size limit keeps from the slot.
	NoRoomForBundle, NoRoomForMark bool
}

// Decide returns what to do so that the slot holds want. With an empty bundle
// it decides about claims alone.
func (p FieldOwnerPolicy) Decide(slot target.Slot, want bundle.Bundle) Decision {
	d, owners := p.decideClaims(slot)
	d.Want = want
	switch {
	case want.Empty() || want.HeldBy(slot.Value()):
	case len(owners) > 0 && p.OnConflict == v1alpha1.Yield:
		d.YieldTo = owners
	default:
		d.Write = want
	}
	return d
}

// MayWrite reports whether a wrong value in the slot would be replaced.
func (p FieldOwnerPolicy) MayWrite(slot target.Slot) bool {
	_, owners := p.decideClaims(slot)
	return len(owners) == 0 || p.OnConflict != v1alpha1.Yield
}

// decideClaims also returns the managers that keep a claim on the caBundle.
func (p FieldOwnerPolicy) decideClaims(slot target.Slot) (d Decision, owners []string) {
	// To take over from all candidates but one is to name that one as the deployer.
	if left := slices.DeleteFunc(slot.Candidates(), func(m string) bool { return slices.Contains(p.TakeOverFrom, m) }); len(left) == 1 {
		slot.Owners = slot.DeployedBy(left[0])
	}
	d.Slot = slot
	for _, claim := range slot.Claims {
		if claim.Manager == p.Owner {
			continue // released whatever the policy
		}
		listed := slices.Contains(p.TakeOverFrom, claim.Manager)
		mayBeDeployer := slices.Contains(slot.Candidates(), claim.Manager)
		freesTheSlot := claim.Blocks && !claim.AwaitsFlux && !mayBeDeployer
		switch {
		case listed && freesTheSlot:
			d.Evict, d.Blockers = appendNew(d.Evict, claim.Manager), appendNew(d.Blockers, claim.Manager)
		case listed && claim.Removable():
			d.Evict = appendNew(d.Evict, claim.Manager)
		case claim.Bundle:
			owners = appendNew(owners, claim.Manager)
		}
	}
	return d, owners
}

// Plan has the decisions for slots of one target, in their live order.
type Plan []Decision

// Plan decides about each slot.
func (p FieldOwnerPolicy) Plan(desired []Desired) Plan {
	plan := make(Plan, len(desired))
	for i, d := range desired {
		plan[i] = p.Decide(d.Slot, d.Bundle)
		plan[i].NoRoomForBundle, plan[i].NoRoomForMark, plan[i].Foreign = d.TooLarge, d.Unmark, d.Foreign
		if d.Foreign && holds(d.Slot, d.Bundle) {
			plan[i].Write, plan[i].YieldTo = bundle.Bundle{}, nil
		}
		// The guard must not keep a value that is not ours.
		ours := !d.Bundle.Empty() && len(plan[i].YieldTo) == 0
		switch {
		case d.Unmark:
			plan[i].Unmark = slices.DeleteFunc(slices.Clone(d.Slot.Marks), func(m target.Mark) bool { return m.Installation() != d.Mark.Installation() })
		case ours && !slices.Contains(d.Slot.Marks, d.Mark):
			plan[i].Mark = d.Mark
		}
		// The guard undoes a write, but not its claim, with which a later apply would conflict.
		for _, claim := range d.Slot.Claims {
			stranger := !d.Foreign && claim.Manager != p.Owner && !d.Slot.MayBeDeployer(claim.Manager)
			if stranger && claim.Bundle && slices.Contains(d.Slot.Marks, d.Mark) {
				plan[i].Evict = appendNew(plan[i].Evict, claim.Manager)
			}
		}
	}
	return plan
}

// holds forgives what else another injector has put into its value.
func holds(slot target.Slot, b bundle.Bundle) bool {
	held, _ := bundle.Trusted(slot.Value())
	return held.PEM() == b.PEM()
}

// Writes reports whether the plan changes a value.
func (p Plan) Writes() bool {
	return slices.ContainsFunc(p, func(d Decision) bool { return !d.Write.Empty() })
}

// Disagrees reports whether a slot holds a wrong value, written or not.
func (p Plan) Disagrees() bool {
	return p.Writes() || slices.ContainsFunc(p, func(d Decision) bool { return len(d.YieldTo) > 0 })
}

// Evicts reports whether the plan removes another manager's claim.
func (p Plan) Evicts() bool { return len(p.Evicted()) > 0 }

// Evicted returns the managers whose claims the plan removes.
func (p Plan) Evicted() []string {
	var managers []string
	for _, d := range p {
		for _, manager := range d.Evict {
			managers = appendNew(managers, manager)
		}
	}
	return managers
}

// Displaced returns the managers whose blocking claims go with the values that
// the plan overwrites. A list key, or any other field, outlasts that.
func (p Plan) Displaced() []string {
	var managers []string
	for _, d := range p.writes() {
		for _, claim := range d.Slot.Claims {
			if claim.Blocks && !claim.Key && !claim.Other {
				managers = appendNew(managers, claim.Manager)
			}
		}
	}
	return managers
}

// Done reports whether the plan needs no request.
func (p Plan) Done() bool { return !p.Writes() && !p.Evicts() && len(p.Marks())+len(p.unmarks()) == 0 }

// Marks returns those that the plan sets.
func (p Plan) Marks() []target.Mark {
	var marks []target.Mark
	for _, d := range p {
		if d.Mark != "" {
			marks = append(marks, d.Mark)
		}
	}
	return marks
}

func (p Plan) unmarks() []target.Mark {
	var marks []target.Mark
	for _, d := range p {
		marks = append(marks, d.Unmark...)
	}
	return marks
}

// Unblocks reports whether the plan evicts a claim that would block an upgrade.
func (p Plan) Unblocks() bool {
	return slices.ContainsFunc(p, func(d Decision) bool {
		return slices.ContainsFunc(d.Slot.Claims, func(c ownership.Claim) bool { return c.Blocks && slices.Contains(d.Evict, c.Manager) })
	})
}

func (p Plan) writes() Plan {
	return slices.DeleteFunc(slices.Clone(p), func(d Decision) bool { return d.Write.Empty() })
}

func appendNew(list []string, s string) []string {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}
