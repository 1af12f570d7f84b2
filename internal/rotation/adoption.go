package rotation

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/bundle"
)

// adoption is what the slots held when they were first won.
type adoption struct {
	// selection is a digest of the slots whose certificates have been adopted.
	selection string
	// adopted is in the order of adoption.
	adopted []adopted
}

// adopted is a certificate that was found in slots. Its PEM may be empty here, and is then stored only in those slots.
type adopted struct {
	Retired

	slots sets.Set[string]
	// neededBy has the addresses whose servers are seen to need the certificate. A slot that never held the certificate
	// gets it only if the slot calls one of these addresses.
	neededBy sets.Set[string]
}

func (a adopted) isFor(slot Slot, hash string) bool {
	return a.slots.Has(hash) || a.neededBy.Has(slot.HostPort())
}

// adopt adopts the certificates of each new slot. It skips the certificates of cagraft's own previous bundle, which
// retire in the usual way.
func (a adoption) adopt(in Input, ours bundle.Bundle) adoption {
	next := adoption{digestOf(in.Slots), slices.Clone(a.adopted)}
	// After a restart the digest tells whether any slot is new, though not which.
	sameSlotsAfterRestart := in.Known == nil && a.selection == next.selection
	if in.Overlap == 0 || sameSlotsAfterRestart {
		return next
	}
	// New slots get entries of their own, so as not to prolong the earlier ones.
	entries := map[string]adopted{}
	for _, slot := range in.Slots {
		holdsOurs := in.Current.HeldBy(slot.Value()) || ours.HeldBy(slot.Value())
		nothingToAdopt := holdsOurs && slot.Former == ""
		if in.Known.Has(slot) || nothingToAdopt {
			continue
		}
		earlier := a.fingerprints(slot)
		found, _ := bundle.Trusted(slot.Value() + "\n" + slot.Former)
		for _, c := range found.Certificates() {
			if in.Current.Has(c.Fingerprint) || ours.Has(c.Fingerprint) || earlier.Has(c.Fingerprint) || c.Expired(in.Now) {
				continue
			}
			if entries[c.Fingerprint].slots == nil {
				entries[c.Fingerprint] = adopted{Retired: Retire(c, in.Now), slots: sets.New[string]()}
				next.adopted = append(next.adopted, entries[c.Fingerprint])
			}
			entries[c.Fingerprint].slots.Insert(slot.hash())
		}
	}
	return next
}

// keepBytes stores the PEM of as many entries as fit into the status, and clears the PEM of the others.
func (a adoption) keepBytes(slots []Slot) adoption {
	a.adopted = slices.Clone(a.adopted)
	var held bundle.Bundle
	if slices.ContainsFunc(a.adopted, func(entry adopted) bool { return entry.PEM == "" }) {
		held = heldBy(slots)
	}
	room := bundle.MaxSize
	for i, entry := range a.adopted {
		pem := cmp.Or(entry.PEM, strings.Clone(held.Get(entry.Fingerprint).PEM))
		if len(pem) > room {
			pem = ""
		}
		a.adopted[i].PEM = pem
		room -= len(pem)
	}
	return a
}

// heldBy returns all that the slots hold.
func heldBy(slots []Slot) bundle.Bundle {
	values := sets.New[string]()
	for _, slot := range slots {
		values.Insert(slot.Value())
	}
	var all []bundle.Certificate
	for value := range values {
		held, _ := bundle.Trusted(value)
		all = append(all, held.Certificates()...)
	}
	return bundle.New(all...)
}

// withdraw removes each adopted certificate from the slots whose servers are seen not to need it. It drops a
// certificate altogether if no slot has it any more, if its overlap has ended, or if it is in the bundle anyway.
func (a adoption) withdraw(in Input, use *Use, own bundle.Bundle) adoption {
	next := adoption{selection: a.selection}
	if len(a.adopted) == 0 {
		return next
	}
	addresses := map[string]string{}
	for _, slot := range in.Slots {
		addresses[slot.hash()] = slot.HostPort()
	}
	for _, entry := range a.adopted {
		entry.neededBy, entry.slots = use.needers(entry), entry.slots.Clone()
		for hash := range entry.slots {
			if use.disproves(entry, addresses[hash]) {
				entry.slots.Delete(hash)
			}
		}
		entry.Retired = in.holding(use).Apply(entry.Retired, in.Now)
		if len(entry.slots)+len(entry.neededBy) > 0 && entry.Lasts(in.Overlap, in.Now) && !own.Has(entry.Fingerprint) {
			next.adopted = append(next.adopted, entry)
		}
	}
	return next
}

// fingerprints returns what was adopted from a slot, or what its server needs.
func (a adoption) fingerprints(slot Slot) sets.Set[string] {
	found, hash := sets.New[string](), slot.hash()
	for _, entry := range a.adopted {
		if entry.isFor(slot, hash) {
			found.Insert(entry.Fingerprint)
		}
	}
	return found
}
