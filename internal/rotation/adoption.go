package rotation

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
)

// maxMarks bounds the pairs of certificate and slot, and with them the status.
const maxMarks = 8192

// Slot is a slot, and the target that has it.
type Slot struct {
	Target string
	target.Slot
}

// mark stands for the slot in the status, where its full name would not fit.
func (s Slot) mark() string {
	sum := sha256.Sum256([]byte(s.Kind.Name + "/" + s.Target + "/" + s.Name))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// adoption is what the slots held when they were first selected.
type adoption struct {
	selection string
	// adopted is ordered by fingerprint.
	adopted []adopted
	// overflowed is set if some certificates were past the limits.
	overflowed bool
}

// adopted is a certificate of which only the description is known, since its
// bytes stay in the slots.
type adopted struct {
	bundle.Retired

	slots sets.Set[string]
}

func (a adoption) adopt(in Input, own bundle.Bundle) adoption {
	next := adoption{selection: in.Selection, overflowed: a.overflowed}
	all, marks := map[string]adopted{}, 0
	for _, old := range a.adopted {
		if old.Lasts(in.Overlap, in.Now) && !own.Has(old.Fingerprint) {
			all[old.Fingerprint] = adopted{old.Retired, old.slots.Clone()}
			marks += len(old.slots)
		}
	}
	if a.selection != in.Selection && in.Overlap > 0 {
		for _, slot := range in.Slots() {
			if own.HeldBy(slot.Value()) {
				continue
			}
			held, _ := bundle.Trusted(slot.Value())
			for _, c := range held.Certificates() {
				entry, known := all[c.Fingerprint]
				switch {
				case own.Has(c.Fingerprint), c.Expired(in.Now), entry.slots.Has(slot.mark()):
					continue
				case marks == maxMarks, !known && len(all) == v1alpha1.MaxAdopted:
					next.overflowed = true
					continue
				case !known:
					entry.slots = sets.New[string]()
				}
				// A newly selected slot gets the whole overlap.
				entry.Retired = bundle.Retire(c, in.Now)
				entry.slots.Insert(slot.mark())
				all[c.Fingerprint] = entry
				marks++
			}
		}
	}
	for _, fingerprint := range slices.Sorted(maps.Keys(all)) {
		next.adopted = append(next.adopted, all[fingerprint])
	}
	next.overflowed = next.overflowed && len(all) > 0
	return next
}

// Warnings returns what the user should know of this state.
func (s State) Warnings() []string {
	if !s.overflowed {
		return nil
	}
	return []string{"the slots held more certificates than can be adopted, and the rest were withdrawn at once; list any that are in use as sources"}
}

// BundleFor returns the bundle, and the certificates that were adopted from
// this very slot and are still in it.
func (s State) BundleFor(slot Slot) bundle.Bundle {
	if len(s.adopted) == 0 {
		return s.bundle
	}
	mark := slot.mark()
	fingerprints := sets.New[string]()
	for _, a := range s.adopted {
		if a.slots.Has(mark) {
			fingerprints.Insert(a.Fingerprint)
		}
	}
	if len(fingerprints) == 0 {
		return s.bundle
	}
	held, _ := bundle.Trusted(slot.Value())
	return s.bundle.With(slices.DeleteFunc(held.Certificates(), func(c bundle.Certificate) bool { return !fingerprints.Has(c.Fingerprint) }))
}
