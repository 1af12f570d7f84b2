package state

import (
	"cmp"
	"slices"

	"cagraft.dev/cagraft/internal/selector"
	"cagraft.dev/cagraft/internal/target"
)

// Candidate is an injection that selects slots of a target, and may write them.
type Candidate struct {
	*Injection

	// Slots are their names.
	Slots []string
}

// Winners has the injection that gets each slot of a target, by the slot's name.
type Winners map[string]*Injection

func (w Winners) keys() (keys []Key) {
	for _, in := range w {
		keys = append(keys, in.Key)
	}
	return keys
}

// ChooseWinners gives each slot to the first of its candidates: by priority,
// then by age, then by name.
func ChooseWinners(candidates []Candidate) Winners {
	winners := Winners{}
	for _, c := range candidates {
		for _, slot := range c.Slots {
			if other := winners[slot]; other == nil || c.Compare(other) < 0 {
				winners[slot] = c.Injection
			}
		}
	}
	return winners
}

// Compare puts first the injection that wins a slot.
func (in *Injection) Compare(other *Injection) int {
	if order := cmp.Or(cmp.Compare(other.priority(), in.priority()), in.Created.Compare(other.Created)); order != 0 {
		return order
	}
	return cmp.Compare(in.Key.String(), other.Key.String())
}

func (in *Injection) priority() int {
	switch {
	// A slot that one of these took from any other would go without its bundle.
	case in.Sourceless && !in.Selector.Tenant.Trusted:
		return -3
	case in.Sourceless:
		return -2
	case in.Selector.Tenant.Trusted:
		return 1
	case in.Key.Kind == Annotation:
		return -1
	}
	return 0
}

// Assignment is one injection's share of one target. What is written and what
// is reported both follow from it, so the two cannot disagree.
type Assignment struct {
	selector.Selection

	View
	// Won and Lost divide the selected slots.
	Won  []target.Slot
	Lost []LostSlot
	// Unserved have the injection's mark, and nothing serves them: they were released, or have moved.
	Unserved []target.Slot
}

// Served reports whether any injection writes a bundle into a slot of the target.
func (a Assignment) Served(slot target.Slot) bool {
	winner := a.Winners[slot.Name]
	return winner != nil && !winner.Sourceless
}

// LostSlot is a slot that went to another injection.
type LostSlot struct {
	target.Slot

	Winner Key
}

// Assign returns the injection's share of a target.
func (in *Injection) Assign(view View) Assignment {
	a := Assignment{Selection: in.Selector.Select(view.Target), View: view}
	for _, slot := range view.Target.Slots {
		if view.Winners[slot.Name] == nil && in.marked(slot) {
			a.Unserved = append(a.Unserved, slot)
		}
	}
	for _, slot := range a.Slots {
		if winner := view.Winners[slot.Name]; winner == nil || winner.Key == in.Key {
			a.Won = append(a.Won, slot)
		} else {
			a.Lost = append(a.Lost, LostSlot{slot, winner.Key})
		}
	}
	return a
}

// Moved returns the slots that have moved from the injection to a Service which nothing serves.
func (a Assignment) Moved() []target.Slot {
	return slices.DeleteFunc(slices.Clone(a.Unserved), func(slot target.Slot) bool {
		return !slot.Moved() || slot.Service.Name == "" || slot.Mark.State == target.Released || a.Target.InjectorAnnotation() != ""
	})
}

// ServerNames returns the names by which the API server calls the selected URLs,
// and those selected Services that are in the namespace.
func (a Assignment) ServerNames(namespace string) []string {
	var names []string
	for _, slot := range a.Slots {
		if slot.Service.Namespace == namespace || slot.Host != "" {
			names = append(names, slot.ServerName())
		}
	}
	return names
}
