package injection

import (
	"iter"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/target"
)

// Reader is the Store as the reconcilers see it.
type Reader interface {
	// Get returns nil if there is no such injection.
	Get(Key) *Injection
	// Target returns a target, or nil, and who gets its slots.
	Target(target.Ref) (*target.Target, Winners)
	// Targets returns all targets, in no order.
	Targets() []*target.Target
	// Assignments yields the injection's share of each target that concerns it, in no order.
	Assignments(*Injection) iter.Seq[Assignment]
}

// Affected are those for whom a change to the store makes a difference.
type Affected struct {
	Injections []Key
	Targets    []target.Ref
	// Reassigned may have won or lost a slot, or one of theirs may call another server.
	Reassigned []Key
}

// Store has all injections, and an index of the targets that each matches. A
// new spec is matched against each target once, and a new shape of a target
// against each injection. A new caBundle is matched against nothing, and
// affects only the winners.
type Store struct {
	// matching is held for a change that needs it. A tenant decides how long that
	// takes, so readers and new bundles do not wait for it.
	matching sync.Mutex

	mu         sync.RWMutex
	injections map[Key]*Injection
	targets    map[target.Ref]*match
	matched    map[Key]sets.Set[target.Ref]
}

// match is a target with the injections that it concerns.
type match struct {
	target *target.Target
	// concerned also has those that are denied, skip it, or only name it.
	concerned  sets.Set[*Injection]
	candidates []Candidate
	// winners is replaced, never changed.
	winners Winners
}

// NewStore returns an empty Store.
func NewStore() *Store {
	return &Store{injections: map[Key]*Injection{}, targets: map[target.Ref]*match{}, matched: map[Key]sets.Set[target.Ref]{}}
}

// Get implements Reader.
func (s *Store) Get(key Key) *Injection {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.injections[key]
}

// Keys returns the keys of all injections, in no order.
func (s *Store) Keys() []Key {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.injections))
}

// Target implements Reader.
func (s *Store) Target(ref target.Ref) (*target.Target, Winners) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if m := s.targets[ref]; m != nil {
		return m.target, m.winners
	}
	return nil, nil
}

// Targets implements Reader.
func (s *Store) Targets() []*target.Target {
	s.mu.RLock()
	defer s.mu.RUnlock()
	all := make([]*target.Target, 0, len(s.targets))
	for _, m := range s.targets {
		all = append(all, m.target)
	}
	return all
}

// Assignments implements Reader. It holds no lock while it yields.
func (s *Store) Assignments(in *Injection) iter.Seq[Assignment] {
	return func(yield func(Assignment) bool) {
		s.mu.RLock()
		refs := s.matched[in.Key].UnsortedList()
		s.mu.RUnlock()
		for _, ref := range refs {
			if t, winners := s.Target(ref); t != nil {
				if a := in.Assign(t, winners); (!a.Empty() || a.Withheld) && !yield(a) {
					return
				}
			}
		}
	}
}

// SetInjection stores an injection, or removes it if it is nil.
func (s *Store) SetInjection(key Key, in *Injection) Affected {
	s.matching.Lock()
	defer s.matching.Unlock()
	matches := map[target.Ref]Candidate{}
	if in != nil {
		for _, t := range s.Targets() {
			if c, concerned := in.match(t); concerned {
				matches[t.Ref()] = c
			}
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	old, touched := s.injections[key], s.matched[key]
	for ref := range touched {
		s.targets[ref].remove(old)
	}
	delete(s.injections, key)
	delete(s.matched, key)
	if in != nil {
		s.injections[key], s.matched[key] = in, sets.KeySet(matches)
	}
	for ref, c := range matches {
		s.targets[ref].add(c)
	}

	injections, reassigned, targets := sets.New(key), sets.New[Key](), []target.Ref(nil)
	for ref := range touched.Union(s.matched[key]) {
		m := s.targets[ref]
		if winners := ChooseWinners(m.candidates); !maps.Equal(winners, m.winners) {
			reassigned.Insert(m.winners.keys()...).Insert(winners.keys()...)
			m.winners, targets = winners, append(targets, ref)
			for _, c := range m.candidates {
				injections.Insert(c.Key)
			}
		}
	}
	return Affected{injections.UnsortedList(), targets, slices.Collect(maps.Keys(reassigned))}
}

// SetTarget stores a version of a target, or removes it if that is nil. Calls
// for one target must not overlap.
func (s *Store) SetTarget(ref target.Ref, t *target.Target) Affected {
	injections := sets.New[Key]()
	if old, winners := s.Target(ref); old != nil && t != nil && old.SameShapeAs(t) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.targets[ref].target = t
		return Affected{Injections: injections.Insert(winners.keys()...).UnsortedList(), Targets: []target.Ref{ref}}
	}

	s.matching.Lock()
	defer s.matching.Unlock()
	next := &match{target: t, concerned: sets.New[*Injection]()}
	if t != nil {
		for _, in := range s.injections { // only a holder of matching changes them
			if c, concerned := in.match(t); concerned {
				next.add(c)
			}
		}
		next.winners = ChooseWinners(next.candidates)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	reassigned := sets.New(next.winners.keys()...)
	if old := s.targets[ref]; old != nil {
		reassigned.Insert(old.winners.keys()...)
		for in := range old.concerned {
			s.matched[in.Key].Delete(ref)
			injections.Insert(in.Key)
		}
	}
	for in := range next.concerned {
		s.matched[in.Key].Insert(ref)
		injections.Insert(in.Key)
	}
	if s.targets[ref] = next; t == nil {
		delete(s.targets, ref)
	}
	return Affected{injections.UnsortedList(), []target.Ref{ref}, reassigned.UnsortedList()}
}

func (in *Injection) match(t *target.Target) (c Candidate, concerned bool) {
	selection := in.Selector.Select(t)
	c.Injection = in
	for _, slot := range selection.Slots {
		c.Slots = append(c.Slots, slot.Name)
	}
	return c, !selection.Empty() || selection.Withheld || in.Selector.Names(t)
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
