// Package slot decides what each slot of a target is to hold, and which mark it is to have. All of it is pure.
package slot

import (
	"cmp"
	"net/url"
	"slices"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// Decide returns the plan for the slots that an injection has won.
func Decide(self state.Installation, in *state.Injection, b *state.Reading, a state.Assignment, hold state.Hold) ssa.Plan {
	policy := ssa.PolicyFor(hold.Limit(b.Ownership(in)))
	share := Share{Target: a.Target, Slots: a.Won, Served: a.Served}
	var plan ssa.Plan
	if in.Sourceless {
		plan = protect(policy, in, b, a)
	} else {
		plan = inject(policy, in, b, share)
	}
	if a.Target.Kind.Keyed {
		return freeKeys(in, plan)
	}

	for i, d := range plan {
		plan[i] = withMark(self, in, d)
	}
	if !share.fitsMarks(plan) {
		for i, d := range plan {
			plan[i].Mark, plan[i].Unmark, plan[i].NoRoomForMark = target.Mark{}, d.Slot.Mark.Exists(), !d.Want.Empty()
		}
	}
	return plan
}

func inject(policy ssa.FieldOwnerPolicy, in *state.Injection, b *state.Reading, share Share) ssa.Plan {
	slots := make([]rotation.Slot, len(share.Slots))
	for i, slot := range share.Slots {
		slots[i] = rotation.Slot{Target: share.Target, Slot: slot}
	}
	plan, room := make(ssa.Plan, len(slots)), share.Room()
	for i, want := range b.State.Fit(slots, room) {
		slot := share.Slots[i]
		// The commit that has set Yield may have written its own CA first.
		if in.Yields() && !want.Empty() {
			want = want.With(slot.OverriddenCAs().Certificates(), room/len(slots))
		}
		// A write changes the CRD's generation, and Kubernetes' own migration would then not trim its stored versions.
		if share.Target.Versions.Migrating && !b.State.WithdrawsAtOnce() && len(slot.Claimants()) == 0 && held(slot).Includes(want) {
			want = held(slot)
		}
		cramped := !b.State.CurrentIn(want)
		// A replica that can read the sources may have written a newer bundle.
		if b.Unread() && !want.HeldBy(slot.Value()) {
			if other, clean := bundle.Trusted(slot.Value()); clean && !other.Empty() {
				want = bundle.Bundle{}
			}
		}
		plan[i] = policy.Decide(slot, want)
		plan[i].NoRoomForBundle = cramped
	}
	return plan
}

// protect returns the plan for an injection without sources. Such an injection keeps the last bundle that anyone
// other than the deployer wrote.
func protect(policy ssa.FieldOwnerPolicy, in *state.Injection, b *state.Reading, a state.Assignment) ssa.Plan {
	plan := make(ssa.Plan, len(a.Won))
	for i, slot := range a.Won {
		want, former := held(slot), a.Former[slot.Name]
		fromGit := slot.Deployed() && !slot.Intact() && !slot.Guarded()
		switch {
		// An operator that also deploys its slot needs no protection from itself.
		case b.Err != nil, slices.ContainsFunc(in.Ownership.TakeOverFrom, slot.MayBeDeployer):
			want = bundle.Bundle{}
		case !fromGit && !want.Empty():
		case former.Intact() && former.Server() == slot.Server():
			want = held(former)
		default:
			want = bundle.Bundle{}
		}
		plan[i] = policy.Decide(slot, want)
		plan[i].Restores = true
		// Whatever else the operator has put into its value may stay.
		if want.PEM() == held(slot).PEM() {
			plan[i].Write, plan[i].YieldTo = bundle.Bundle{}, nil
		}
	}
	return plan
}

// freeKeys takes the deployer's claim off a key that has the right value, so that the key stays when it leaves the manifest.
func freeKeys(in *state.Injection, plan ssa.Plan) ssa.Plan {
	for i, d := range plan {
		if !in.Yields() && !d.Restores && !d.Want.Empty() && d.Write.Empty() {
			deployers := slices.DeleteFunc(d.Slot.Claimants(), func(manager string) bool { return !d.Slot.MayBeDeployer(manager) })
			plan[i].Evict = slices.Concat(d.Evict, deployers)
		}
	}
	return plan
}

// withMark adds the mark that goes with a decision's value.
func withMark(self state.Installation, in *state.Injection, d ssa.Decision) ssa.Decision {
	slot := d.Slot
	switch {
	case len(d.YieldTo) > 0:
		d.Unmark = slot.Mark.Installation == self.Name
		return d
	case d.Want.Empty():
		return d
	}
	mark := target.Mark{
		Slot: slot.Name, InjectedBy: in.Key.InjectedBy(), Installation: self.Name,
		Server: slot.Server(), Bundle: target.Digest(cmp.Or(d.Write.PEM(), slot.Value())), State: target.Unguarded,
	}
	if self.Guard && in.Guards() && !slot.Kind.Unguarded {
		mark.State = target.Guarded
	}
	if d.Restores {
		mark.Deployer = url.PathEscape(cmp.Or(slot.Deployer().Manager, "unknown"))
	}
	if mark != slot.Mark {
		d.Mark = mark
		return d
	}
	// The guard undoes another manager's write but leaves its claim, and a later apply would conflict with that claim.
	for _, manager := range slot.Claimants() {
		stranger := manager != ownership.FieldManager && !slot.MayBeDeployer(manager)
		if slot.Guarded() && !d.Restores && stranger && !slices.Contains(d.Evict, manager) {
			d.Evict = append(d.Evict, manager)
		}
	}
	return d
}

// held returns the certificates that a slot trusts.
func held(slot target.Slot) bundle.Bundle {
	b, _ := bundle.Trusted(slot.Value())
	return b
}
