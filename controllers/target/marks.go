package target

import (
	"slices"

	"cagraft.dev/cagraft/internal/target"
)

// staleMarks returns the marks of this installation that no injection wants. They
// are judged from the target alone, so those of an injection that went while no
// controller ran are found too.
func (r *Reconciler) staleMarks(t *target.Target) []target.Mark {
	_, winners := r.Injections.Target(t.Ref())
	return slices.DeleteFunc(t.Marks.List(), func(mark target.Mark) bool {
		in := winners[mark.Slot()]
		switch {
		case mark.Installation() != r.Installation:
			return true
		case !r.Guard:
			return false
		case in == nil:
			// At a start, the injection of an annotation may be still to come.
			return r.Annotations.Serves(t.Reference()) && mark.InjectedBy() == t.Reference().String() &&
				slices.ContainsFunc(t.Reference().Selector().Select(t).Slots, func(s target.Slot) bool { return s.Name == mark.Slot() })
		}
		// A new winner first gets to read its sources, so that it can replace the mark.
		return in.Guards() && (mark.InjectedBy() == in.Key.InjectedBy() || r.Bundles.Get(in.Key).For(in) == nil)
	})
}
