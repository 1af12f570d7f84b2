package state

import (
	"slices"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
)

// Record says that a slot's bundle is cagraft's. A value that nobody owns does not show that by itself.
type Record struct {
	Injection Key
	// Server is the one that the slot called.
	Server string
	// Foreign is set if the bundle is an operator's, which an injection without sources keeps.
	Foreign bool
	// Parted is set once the slot is let go. The rest of that commit may still move it to a URL.
	Parted bool
	// Value is that bundle. After a restart only a foreign one is known.
	Value string
	// Overrode stands for the certificates that the deployer wrote in its place, until a restart.
	Overrode string
}

// Stored returns the part that outlives the process.
func (r Record) Stored() Record {
	if !r.Foreign {
		r.Value = ""
	}
	r.Overrode = ""
	return r
}

// IsOurs reports whether the slot holds that bundle, whoever has a claim on it.
func (r Record) IsOurs(slot target.Slot) bool {
	if r.Value == "" {
		return len(slot.Marks) > 0
	}
	return slot.Value() == r.Value
}

// Fate is what becomes of a slot that has a record, or a mark.
type Fate int

// The fates.
const (
	// Served is that of a slot which an injection has won.
	Served Fate = iota
	// LetGo is that of one which calls the same server, and is no longer served.
	LetGo
	// Left is that of one which was let go, and still has our bundle.
	Left
	// Stray is that of one which has moved to a Service that its CAInjection does not select.
	Stray
	// AtURL is that of one which has moved to a URL that nothing serves, and still has our bundle.
	AtURL
	// Forgotten is that of one which has moved, or has another's bundle, and is no concern of cagraft's.
	Forgotten
)

// Fate takes the injection that wins the slot now, and that of the record. Either may be nil.
func (r Record) Fate(t *target.Target, slot target.Slot, winner, recorded *Injection) Fate {
	moved := r.Server != "" && r.Server != slot.Server()
	switch {
	case winner != nil && winner.Yields() && len(slot.Marks) > 0:
		return LetGo
	case winner != nil, moved && recorded != nil && recorded.Suspended:
		return Served
	case !moved && (!r.Parted || len(slot.Marks) > 0):
		return LetGo
	case r.Foreign, slot.ServerName() == "", r.replaced(slot):
		return Forgotten
	case !moved:
		return Left
	case r.Removable(t, slot):
		return AtURL
	case slot.Service.Name != "" && !r.Parted && recorded != nil && recorded.Key.Kind == CAInjection && t.InjectorAnnotation() == "":
		return Stray
	}
	return Forgotten
}

// Removable reports whether a slot calls a URL with a bundle that nobody owns.
func (r Record) Removable(t *target.Target, slot target.Slot) bool {
	// Without managedFields, another's value would look unowned too.
	unowned := len(slot.Claimants()) == 0 && (len(t.Managers) > 0 || r.Value != "")
	return slot.Host != "" && !r.Foreign && unowned && bundle.Usable(slot.Value())
}

// replaced reports whether someone has given the slot a CA for its new server. The dummy CA that a manifest had before is none.
func (r Record) replaced(slot target.Slot) bool {
	held, _ := bundle.Trusted(slot.Value())
	switch {
	case held.Empty(), slot.Value() == r.Value:
		return false
	case slot.Deployed() && (held.PEM() == r.Overrode || held.PEM() == slot.OverriddenCAs().PEM()):
		return false
	case r.Value != "":
		return true
	}
	return len(slot.Claimants()) > 0 && !slot.OverridesPlaceholder()
}

// Parting returns what a slot is to hold once it is let go: cagraft's bundle and its deployer's CA. Calls
// then pass with either certificate until the next deploy. It is empty if the slot is to stay as it is.
func (r Record) Parting(slot target.Slot) bundle.Bundle {
	held, _ := bundle.Trusted(slot.Value())
	missing := slot.OverriddenCAs()
	overwritten := r.Value != "" && r.Value != slot.Value() && len(slot.Marks) == 0
	switch {
	case overwritten && slot.Deployed():
		missing, _ = bundle.Trusted(r.Value) // the repair has not come first
	case len(slot.Marks) == 0 && !r.IsOurs(slot) && len(slot.Claimants()) > 0:
		return bundle.Bundle{}
	}
	parting := held.With(missing.Certificates(), bundle.MaxSize)
	if parting.PEM() == held.PEM() {
		return bundle.Bundle{}
	}
	return parting
}

// Protected returns the bundle that an injection without sources keeps in a slot: the last that anyone but its deployer wrote.
func (r Record) Protected(slot target.Slot) bundle.Bundle {
	held, _ := bundle.Trusted(slot.Value())
	fromGit := slot.Deployed() && len(slot.Marks) == 0
	if (held.Empty() || fromGit) && r.Server == slot.Server() {
		held, _ = bundle.Trusted(r.Value)
	} else if fromGit {
		return bundle.Bundle{}
	}
	return held
}

// StraySlot is one that has left an injection for a Service that nothing serves.
type StraySlot struct {
	Target *target.Target
	target.Slot
	// Foreign is set if its server is another tenant's, and so is not to be probed for this one.
	Foreign bool
}

// Strays returns those of an injection, in order.
func (s *State) Strays(in *Injection) []StraySlot {
	var strays []StraySlot
	for _, ref := range s.Ledger.TargetsOf(in.Key) {
		t, winners := s.Target(ref)
		if t == nil {
			continue
		}
		records := s.Ledger.Get(ref)
		for _, slot := range t.Slots {
			if r := records[slot.Name]; r.Injection == in.Key && r.Fate(t, slot, winners[slot.Name], in) == Stray {
				strays = append(strays, StraySlot{t, slot, !in.Selector.Tenant.MayWrite(t, slot)})
			}
		}
	}
	slices.SortStableFunc(strays, func(a, b StraySlot) int { return a.Target.Ref().Compare(b.Target.Ref()) })
	return strays
}
