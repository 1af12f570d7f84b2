package state

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/target"
)

// match is a target with the injections that it concerns.
type match struct {
	version
	// concerned also has those that are denied, skip it, only name it, or have left a mark.
	concerned  sets.Set[*Injection]
	candidates []Candidate
	// winners is replaced, never changed.
	winners Winners
}

func (in *Injection) match(t *target.Target) (c Candidate, concerned bool) {
	selection := in.Selector.Select(t)
	c.Injection = in
	for _, slot := range selection.Slots {
		c.Slots = append(c.Slots, slot.Name)
	}
	return c, !selection.Empty() || selection.Withheld || in.Selector.Names(t) || slices.ContainsFunc(t.Slots, in.marked)
}

// marked is false for an annotation, which has no status in which to name the slot.
func (in *Injection) marked(slot target.Slot) bool {
	return in.Key.Kind == CAInjection && slot.Mark.Exists() && ParseKey(slot.Mark.InjectedBy) == in.Key
}

func (m *match) add(c Candidate) {
	m.concerned.Insert(c.Injection)
	if len(c.Slots) > 0 {
		m.candidates = append(m.candidates, c)
	}
}

func (m *match) remove(in *Injection) {
	m.concerned.Delete(in)
	m.candidates = slices.DeleteFunc(m.candidates, func(c Candidate) bool { return c.Injection == in })
}

// matchTarget is for a holder of the lock matching, who alone changes the injections.
func (s *Store) matchTarget(t *target.Target) *match {
	m := &match{concerned: sets.New[*Injection]()}
	if t == nil {
		return m
	}
	injections := slices.Collect(maps.Values(s.injections))
	if reference := t.Reference(); s.annotations.Serves(reference) && s.injections[AnnotationKey(reference)] == nil {
		injections = append(injections, FromAnnotation(reference))
	}
	for _, in := range injections {
		if c, concerned := in.match(t); concerned {
			m.add(c)
		}
	}
	m.winners = ChooseWinners(m.candidates)
	return m
}

// replace is for a holder of both locks. The injection of an annotation comes with
// its first target, and goes with its last.
func (s *Store) replace(ref target.Ref, next *match) Affected {
	old := cmp.Or(s.targets[ref], &match{})
	injections := sets.New[Key]()
	reassigned := sets.New(old.winners.keys()...).Insert(next.winners.keys()...)
	for in := range next.concerned {
		if slices.ContainsFunc(next.target.Slots, in.marked) {
			reassigned.Insert(in.Key)
		}
		if s.injections[in.Key] == nil {
			s.injections[in.Key], s.matched[in.Key] = in, sets.New[target.Ref]()
			reassigned.Insert(in.Key)
		}
		s.matched[in.Key].Insert(ref)
		injections.Insert(in.Key)
	}
	for in := range old.concerned.Difference(next.concerned) {
		s.matched[in.Key].Delete(ref)
		injections.Insert(in.Key)
		if in.Key.Kind == Annotation && len(s.matched[in.Key]) == 0 {
			delete(s.injections, in.Key)
			delete(s.matched, in.Key)
			reassigned.Insert(in.Key)
		}
	}
	s.targets[ref] = next
	if next.target == nil {
		delete(s.targets, ref)
	}
	return Affected{injections.UnsortedList(), []target.Ref{ref}, reassigned.UnsortedList()}
}
