package slot

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// deployRoom is left for the deployer's next version, but no more than a quarter of what is free.
	deployRoom = 128 << 10
	// certificateSize is ample for one CA.
	certificateSize = 2 << 10
)

// Share is the slots of one injection in a target.
type Share struct {
	Target *target.Target
	Slots  []target.Slot
	// Served reports whether any injection has won a slot.
	Served func(target.Slot) bool
}

// Room returns how many bytes of PEM the slots may hold together.
func (s Share) Room() int {
	free := target.StorageLimit - s.Target.Size.Stored
	budget := free - max(min(deployRoom, free/4), s.Target.ClaimSize())
	if s.Target.Kind.Keyed {
		budget = min(budget, corev1.MaxSecretSize-s.Target.Size.Data)
	}
	return s.partOf(s.Target.Kind.PEMSize(budget), certificateSize, func(slot target.Slot) int { return len(slot.Value()) })
}

// partOf returns this share's part of a budget. It reserves an equal part for each slot of another injection, so that
// an injection which wants too much is the only one to fail. A slot that nobody serves is left room to grow by growth
// bytes.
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

// fitsMarks reports whether the marks of a plan have room beside its bundles, which come first.
func (s Share) fitsMarks(plan ssa.Plan) bool {
	marks, bundles := 0, 0
	for _, d := range plan {
		marks += len(cmp.Or(d.Mark, d.Slot.Mark).String()) + 1
		bundles += cmp.Or(len(d.Want.PEM()), len(d.Slot.Value()))
	}
	annotationsRoom := s.partOf(target.AnnotationsLimit-s.Target.Size.Annotations, 0, func(slot target.Slot) int { return len(slot.Mark.String()) })
	return marks <= annotationsRoom && marks+bundles <= s.Room()
}
