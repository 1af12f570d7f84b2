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

// Decision is what to do with one slot.
type Decision struct {
	Slot target.Slot
	// Want is what the slot is to hold.
	Want bundle.Bundle
	// Restores is set if Want is another injector's, and is only to be put back.
	Restores bool
	// Write is the value to write. It is empty if the value stays.
	Write bundle.Bundle
	// Evict lists the managers whose claims are to be removed.
	Evict []string
	// Blockers are those of them that lose all of the slot, and not only its caBundle.
	Blockers []string
	// YieldTo lists the managers for whose sake a wrong value stays.
	YieldTo []string
	// Remove is set if the value is to go.
	Remove bool
	// Mark is the one to set, if the slot lacks it. Unmark is set if the slot is to have none.
	Mark   target.Mark
	Unmark bool
	// Tidy is set if the annotation cagraft.dev/overridden is out of date.
	Tidy bool
	// NoRoomForBundle and NoRoomForMark tell what the size limit keeps from the slot.
	NoRoomForBundle, NoRoomForMark bool
}

// Unblocks reports whether it evicts a claim that would block an upgrade.
func (d Decision) Unblocks() bool {
	return slices.ContainsFunc(d.Slot.Claims, func(c ownership.Claim) bool { return c.Blocks && slices.Contains(d.Evict, c.Manager) })
}

func (d Decision) changesMark() bool { return d.Mark.Exists() || d.Unmark }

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
