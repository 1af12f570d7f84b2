package rotation

import (
	"crypto/sha256"
	"encoding/base64"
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
	// adopted is in the order of adoption.
	adopted []adopted
}

// adopted is a certificate of which only the description is known, since its
// bytes stay in the slots.
type adopted struct {
	bundle.Retired

	slots sets.Set[string]
}

func (a adoption) adopt(in Input, own bundle.Bundle) adoption {
	next := adoption{in.Selection, slices.DeleteFunc(slices.Clone(a.adopted), func(old adopted) bool {
		return !old.Lasts(in.Overlap, in.Now) || own.Has(old.Fingerprint)
	})}
	if a.selection == in.Selection || in.Overlap == 0 {
		return next
	}

	// New slots get entries of their own, so as not to prolong the earlier ones.
	entries, marks := map[string]int{}, next.marks()
	for _, slot := range in.Slots() {
		if own.HeldBy(slot.Value()) {
			continue
		}
		held, _ := bundle.Trusted(slot.Value())
		mark := slot.mark()
		earlier := a.fingerprints(mark)
		for _, c := range held.Certificates() {
			i, known := entries[c.Fingerprint]
			if own.Has(c.Fingerprint) || c.Expired(in.Now) || earlier.Has(c.Fingerprint) ||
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

// Warnings returns what the user should know of this state.
func (s State) Warnings() []string {
	if len(s.adopted) < v1alpha1.MaxAdopted && s.marks() < maxMarks {
		return nil
	}
	return []string{"adoption has reached its limit, and any further certificates in the slots were withdrawn at once; list those in use as sources"}
}

// BundleFor returns the bundle, and the certificates that were adopted from
// this very slot and are still in it.
func (s State) BundleFor(slot Slot) bundle.Bundle {
	if len(s.adopted) == 0 {
		return s.bundle
	}
	fingerprints := s.fingerprints(slot.mark())
	if len(fingerprints) == 0 {
		return s.bundle
	}
	held, _ := bundle.Trusted(slot.Value())
	return s.bundle.With(slices.DeleteFunc(held.Certificates(), func(c bundle.Certificate) bool { return !fingerprints.Has(c.Fingerprint) }))
}
