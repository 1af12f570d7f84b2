package state

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/internal/target"
)

// Affected are those for whom a change to the store makes a difference.
type Affected struct {
	Injections []Key
	Targets    []target.Ref
	// Reassigned have come, gone or changed, may have won or lost a slot, or one of theirs may call another server.
	Reassigned []Key
}

// Store has all injections and targets, and an index of which match. A new spec is
// matched against each target once, and a new shape of a target against each
// injection. A new caBundle is matched against nothing, and affects only the winners.
type Store struct {
	// Changes has whom each change affects, if it can change a decision.
	Changes Topic[Affected]
	// Versions has each version of a target that is taken in.
	Versions Topic[Change[target.Ref, *target.Target]]

	clock       clock.PassiveClock
	annotations Annotations

	// matching is held for a change that needs it, and before mu. A tenant decides how
	// long that takes, so readers and new bundles do not wait for it.
	matching sync.Mutex

	mu         sync.RWMutex
	injections map[Key]*Injection
	targets    map[target.Ref]*match
	matched    map[Key]sets.Set[target.Ref]
	sequence   Sequence
}

// NewStore returns an empty Store. It makes an injection of each of these annotations, for as long as a target has it.
func NewStore(clock clock.PassiveClock, annotations Annotations) *Store {
	return &Store{
		clock: clock, annotations: annotations,
		injections: map[Key]*Injection{}, targets: map[target.Ref]*match{}, matched: map[Key]sets.Set[target.Ref]{},
	}
}

// Get returns nil if there is no such injection.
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

// Target returns a target, or nil, and who gets its slots.
func (s *Store) Target(ref target.Ref) (*target.Target, Winners) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if m := s.targets[ref]; m != nil {
		return m.target, m.winners
	}
	return nil, nil
}

// Targets returns all targets, in no order.
func (s *Store) Targets() []*target.Target {
	s.mu.RLock()
	defer s.mu.RUnlock()
	all := make([]*target.Target, 0, len(s.targets))
	for _, m := range s.targets {
		all = append(all, m.target)
	}
	return all
}

// Refs names the targets of a kind, in no order.
func (s *Store) Refs(kind *target.Kind) []target.Ref {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.targets)), func(ref target.Ref) bool { return ref.Kind != kind })
}

// Concerned returns the injections that a target concerns, in no order.
func (s *Store) Concerned(ref target.Ref) (keys []Key) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if m := s.targets[ref]; m != nil {
		for in := range m.concerned {
			keys = append(keys, in.Key)
		}
	}
	return keys
}

// Matches counts the targets that concern an injection.
func (s *Store) Matches(key Key) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.matched[key])
}

// Assignments yields the injection's share of each target that concerns it, in no order.
// It holds no lock while it yields.
func (s *Store) Assignments(in *Injection) iter.Seq[Assignment] {
	return func(yield func(Assignment) bool) {
		s.mu.RLock()
		refs := s.matched[in.Key].UnsortedList()
		s.mu.RUnlock()
		for _, ref := range refs {
			view := s.View(ref)
			if view.Target == nil {
				continue
			}
			a := in.Assign(view)
			concerned := !a.Empty() || a.Withheld || len(a.Unserved) > 0
			if concerned && !yield(a) {
				return
			}
		}
	}
}

// SetInjection stores an injection, or removes it if it is nil.
func (s *Store) SetInjection(key Key, in *Injection) { s.Changes.Publish(s.setInjection(key, in)) }

func (s *Store) setInjection(key Key, in *Injection) Affected {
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

	injections, reassigned, targets := sets.New(key), sets.New(key), []target.Ref(nil)
	for ref := range touched.Union(s.matched[key]) {
		m := s.targets[ref]
		if slices.ContainsFunc(m.target.Slots, cmp.Or(in, old).marked) {
			targets = append(targets, ref) // what becomes of a slot that it has left depends on it
		}
		if winners := ChooseWinners(m.candidates); !maps.Equal(winners, m.winners) {
			reassigned.Insert(m.winners.keys()...).Insert(winners.keys()...)
			m.winners, targets = winners, append(targets, ref)
			for other := range m.concerned {
				injections.Insert(other.Key)
			}
		}
	}
	return Affected{injections.UnsortedList(), targets, slices.Collect(maps.Keys(reassigned))}
}
