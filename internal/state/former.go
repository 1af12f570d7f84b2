package state

import (
	"time"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
)

// formerFor is how long a CAInjection may come after the deploy that took a CA out of Git.
const formerFor = 10 * time.Minute

// former is a slot as it was before someone took cagraft's bundle or mark, or the deployer's CA, out of it.
type former struct {
	target.Slot
	until time.Time
}

// formerSlots carries those of the known version over to the next.
func formerSlots(known version, next *target.Target, now time.Time) map[string]former {
	if known.target == nil || known.target.UID != next.UID {
		return nil
	}
	old := map[string]target.Slot{}
	for _, slot := range known.target.Slots {
		old[slot.Name] = slot
	}
	var slots map[string]former
	for _, slot := range next.Slots {
		if slot.Intact() {
			continue
		}
		f, was := known.former[slot.Name], old[slot.Name]
		lostOwnCA := was.Deployed() && was.Value() != slot.Value() && bundle.Usable(was.Value())
		lostBundle := was.Intact() || lostOwnCA
		// The bundle of a released slot may have been replaced for a CA that is withdrawn.
		if was.Mark.State != target.Released && lostBundle {
			f = former{was, now.Add(formerFor)}
		}
		if now.Before(f.until) {
			if slots == nil {
				slots = map[string]former{}
			}
			slots[slot.Name] = f
		}
	}
	return slots
}

// View is a target with all that the store knows of it.
type View struct {
	// Target is nil if there is none.
	Target  *target.Target
	Winners Winners
	// Former has, by name, each slot as it was before it lost a bundle just now. Its server may still need that.
	Former map[string]target.Slot
}

// View returns the zero value if there is no such target.
func (s *Store) View(ref target.Ref) View {
	s.mu.RLock()
	defer s.mu.RUnlock()
	m := s.targets[ref]
	if m == nil {
		return View{}
	}
	view := View{Target: m.target, Winners: m.winners, Former: map[string]target.Slot{}}
	for name, f := range m.former {
		if s.clock.Now().Before(f.until) {
			view.Former[name] = f.Slot
		}
	}
	return view
}
