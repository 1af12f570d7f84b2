package inject

import (
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// staleMarks returns the marks of this installation that no injection wants. They
// are judged from the target alone, so those of an injection that went while no
// controller ran are found too.
func (r *Reconciler) staleMarks(t *target.Target) []target.Mark {
	_, winners := r.State.Target(t.Ref())
	var stale []target.Mark
	for _, mark := range t.Marks.List() {
		if r.isOurs(mark) && !r.wants(winners[mark.Slot()], mark) {
			stale = append(stale, mark)
		}
	}
	return stale
}

func (r *Reconciler) isOurs(mark target.Mark) bool { return mark.Installation() == r.Installation }

// wants reports whether the winner of a slot, which may be nil, keeps a mark of ours there.
func (r *Reconciler) wants(winner *state.Injection, mark target.Mark) bool {
	if !r.Guard || winner == nil || !winner.Guards() {
		return false
	}
	// A new winner first gets to read its sources, so that it can replace the mark.
	unread := r.State.Bundles.Get(winner.Key).For(winner) == nil
	return unread || mark.InjectedBy() == winner.Key.InjectedBy()
}
