package ssa

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/target"
)

const (
	// storageLimit is etcd's default for a request, less what goes with the object.
	// Past it, the API server stores a patched object without anyone's managedFields.
	storageLimit = 1536<<10 - 8<<10
	// deployRoom is left for the deployer's next version, but no more than a quarter of what is free.
	deployRoom = 128 << 10
	// marksLimit leaves a sixteenth of the annotations' limit for that version.
	marksLimit = apivalidation.TotalAnnotationSizeLimitB / 16 * 15
	// certificateSize is ample for one CA.
	certificateSize = 2 << 10
)

// claimSize bounds the managedFields entry that a write has until its release.
func claimSize(t *target.Target) int {
	const entry, perSlot = 512, 80
	size := entry
	for _, slot := range t.Slots {
		size += perSlot + len(slot.Name)
	}
	return size
}

// Share is the slots of one injection in a target.
type Share struct {
	Target *target.Target
	Slots  []target.Slot
	// Served reports whether any injection has won a slot.
	Served func(target.Slot) bool
}

// Room returns how many bytes of PEM the slots may hold together.
func (s Share) Room() int {
	free := storageLimit - s.Target.Size.Stored
	budget := free - max(min(deployRoom, free/4), claimSize(s.Target))
	if s.Target.Kind.Keyed {
		budget = min(budget, corev1.MaxSecretSize-s.Target.Size.Data)
	}
	return s.partOf(s.Target.Kind.PEMSize(budget), certificateSize, func(slot target.Slot) int { return len(slot.Value()) })
}

// partOf leaves each slot of another injection an equal part of the budget, so that
// whoever wants more fails alone. A slot that nobody serves is left room to grow by so much.
func (s Share) partOf(budget, growth int, holds func(target.Slot) int) int {
	ours := sets.New[string]()
	for _, slot := range s.Slots {
		ours.Insert(slot.Name)
	}
	equal := budget / max(len(s.Target.Slots), 1)
	for _, slot := range s.Target.Slots {
		switch {
		case ours.Has(slot.Name):
		case s.Served(slot):
			budget -= max(holds(slot), equal)
		default:
			budget -= max(holds(slot), min(holds(slot)+growth, equal))
		}
	}
	return max(budget, 0)
}

// MarksFit reports whether the marks have room beside the bundles, which come first.
func (s Share) MarksFit(desired []Desired) bool {
	t := s.Target
	marksOf := func(slot target.Slot) (size int) {
		for _, mark := range slot.Marks {
			size += len(mark) + 1
		}
		return size
	}
	marks, grown := 0, 0
	for _, d := range desired {
		marks += len(d.Mark) + 1
		grown += len(d.Mark) + 1 - marksOf(d.Slot)
		if !d.Bundle.Empty() {
			grown += len(d.Bundle.PEM()) - len(d.Slot.Value())
		}
	}
	if marks > s.partOf(marksLimit-t.Size.Annotations, 0, marksOf) {
		return false
	}
	// The guard sees a webhook configuration as text, which is up to twice its stored
	// size without the bundles, and stands aside if that is past the limit.
	return t.Kind.List == "" || storedSize(t)+grown+t.Size.Stored <= storageLimit
}

// storedSize leaves out our own claim.
func storedSize(t *target.Target) int {
	size := t.Size.Stored + len(t.Marks) + len(t.Overridden)
	for _, slot := range t.Slots {
		size += t.Kind.StoredSize(len(slot.Value()))
	}
	return size
}

// sizeAfter is the size of the target between a change and its release.
func sizeAfter(t *target.Target, c change) int {
	size := storedSize(t) + len(c.marks) - len(t.Marks) + len(c.overridden) - len(t.Overridden)
	for _, d := range c.values {
		size += t.Kind.StoredSize(len(d.Write.PEM())) - t.Kind.StoredSize(len(d.Slot.Value()))
	}
	if len(c.values) > 0 {
		size += claimSize(t)
	}
	return size
}

// checkSize refuses a change that etcd would. One that adds nothing always fits.
func (m *Manager) checkSize(t *target.Target, c change) error {
	limit := storageLimit
	if refused := int(m.server.tooLarge.Load()); refused > 0 {
		limit = min(limit, refused-1)
	}
	if size := sizeAfter(t, c); size > max(limit, storedSize(t)) {
		return fmt.Errorf("it would take %d KiB, which is past the API server's size limit; %s", size>>10, t.Kind.SizeRemedy())
	}
	return nil
}
