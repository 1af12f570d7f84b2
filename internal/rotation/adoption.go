package rotation

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
)

// maxMarks bounds the pairs of certificate and slot, and with them the status.
const maxMarks = 8192

// adoption is what the slots held when they were first won.
type adoption struct {
	// selection stands for the slots that have been adopted from.
	selection string
	// adopted is in the order of adoption.
	adopted []adopted
}

// adopted is a certificate of which only the description is known, since its
// bytes stay in the slots.
type adopted struct {
	bundle.Retired

	slots sets.Set[string]
}

// adopt takes in the certificates of each slot that is new. What was ours until
// now is left to retire, or to go.
func (a adoption) adopt(in Input, ours bundle.Bundle) adoption {
	next := adoption{digestOf(in.Slots), slices.Clone(a.adopted)}
	// After a restart the digest tells whether any slot is new, though not which.
	if in.Overlap == 0 || in.Known == nil && a.selection == next.selection {
		return next
	}

	// New slots get entries of their own, so as not to prolong the earlier ones.
	entries, marks := map[string]int{}, next.marks()
	for _, slot := range in.Slots {
		if in.Known.Has(slot) || in.Current.HeldBy(slot.Value()) || ours.HeldBy(slot.Value()) {
			continue
		}
		held, _ := bundle.Trusted(slot.Value())
		mark := slot.mark()
		earlier := a.fingerprints(mark)
		for _, c := range held.Certificates() {
			i, known := entries[c.Fingerprint]
			if in.Current.Has(c.Fingerprint) || ours.Has(c.Fingerprint) || c.Expired(in.Now) || earlier.Has(c.Fingerprint) ||
				marks == maxMarks || !known && len(next.adopted) == v1alpha1.MaxAdopted {
				continue
			}
			if !known {
				i = len(next.adopted)
				entries[c.Fingerprint] = i
				next.adopted = append(next.adopted, adopted{bundle.Retire(c, in.Now), sets.New[string]()})
			}
			next.adopted[i].slots.Insert(mark)
			marks++
		}
	}
	return next
}

// withdraw drops what has had its time, or is in the bundle anyway.
func (a adoption) withdraw(in Input, use *bundle.Use, own bundle.Bundle) adoption {
	next := adoption{selection: a.selection}
	for _, entry := range a.adopted {
		if entry.Retired = use.Apply(entry.Retired, in.Now); entry.Lasts(in.Overlap, in.Now) && !own.Has(entry.Fingerprint) {
			next.adopted = append(next.adopted, entry)
		}
	}
	return next
}

func (a adoption) marks() int {
	n := 0
	for _, entry := range a.adopted {
		n += len(entry.slots)
	}
	return n
}

// fingerprints returns what was adopted from one slot.
func (a adoption) fingerprints(mark string) sets.Set[string] {
	found := sets.New[string]()
	for _, entry := range a.adopted {
		if entry.slots.Has(mark) {
			found.Insert(entry.Fingerprint)
		}
	}
	return found
}

func (a adoption) full() bool { return len(a.adopted) >= v1alpha1.MaxAdopted || a.marks() >= maxMarks }
