package state

import (
	"cmp"
	"slices"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// Desired returns what each slot that the injection has won is to hold. The records are those of the target.
func (b *Bundle) Desired(in *Injection, a Assignment, records Records) []ssa.Desired {
	share := ssa.Share{Target: a.Target, Slots: a.Won, Served: a.Served}
	var desired []ssa.Desired
	if in.Sourceless {
		desired = b.protected(in, a, records)
	} else {
		desired = b.injected(in, share)
	}
	if b.MarkAs == "" || a.Target.Kind.Unguarded {
		return desired
	}
	for i, d := range desired {
		if d.Bundle.Empty() {
			continue
		}
		desired[i].Mark = target.NewMark(d.Slot, in.Key.InjectedBy(), b.MarkAs)
		if d.Foreign {
			desired[i].Mark = desired[i].Mark.OnlyAgainst(cmp.Or(d.Slot.Deployer().Manager, "unknown"))
		}
	}
	if !share.MarksFit(desired) {
		for i, d := range desired {
			desired[i].Unmark = d.Mark != ""
		}
	}
	return desired
}

func (b *Bundle) injected(in *Injection, share ssa.Share) []ssa.Desired {
	slots := make([]rotation.Slot, len(share.Slots))
	for i, slot := range share.Slots {
		slots[i] = rotation.Slot{Target: share.Target, Slot: slot}
	}
	desired := make([]ssa.Desired, len(slots))
	for i, want := range b.State.Fit(slots, share.Room()) {
		slot := share.Slots[i]
		// The commit that has set Yield may have written its own CA first.
		if in.Yields() && !want.Empty() {
			want = want.With(slot.OverriddenCAs().Certificates(), share.Room()/len(slots))
		}
		// A write changes the CRD's generation, and Kubernetes' own migration would then not trim its stored versions.
		if share.Target.Versions.Migrating && !b.State.WithdrawsAtOnce() && len(slot.Claimants()) == 0 {
			held, _ := bundle.Trusted(slot.Value())
			if held.Includes(want) {
				want = held
			}
		}
		desired[i] = ssa.Desired{Slot: slot, Bundle: want, TooLarge: !b.State.CurrentIn(want)}
		if b.Unread() && !want.HeldBy(slot.Value()) {
			// A replica that can read the sources may have written a newer bundle.
			if held, clean := bundle.Trusted(slot.Value()); clean && !held.Empty() {
				desired[i].Bundle = bundle.Bundle{}
			}
		}
	}
	return desired
}

// protected is for an injection without sources. An operator that also deploys its slot needs no protection from itself.
func (b *Bundle) protected(in *Injection, a Assignment, records Records) []ssa.Desired {
	desired := make([]ssa.Desired, len(a.Won))
	for i, slot := range a.Won {
		desired[i] = ssa.Desired{Slot: slot, Foreign: true}
		if b.Err == nil && !slices.ContainsFunc(in.Ownership.TakeOverFrom, slot.MayBeDeployer) {
			desired[i].Bundle = records[slot.Name].Protected(slot)
		}
	}
	return desired
}
