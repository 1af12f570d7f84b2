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
}

// Store has all injections, and an index of the targets that each matches. A
// new spec is matched against each target once, and a new shape of a target
// against each injection. A new caBundle is matched against nothing, and
// affects only the winners.
type Store struct {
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
				if a := in.Assign(t, winners); !a.Empty() && !yield(a) {
					return
				}
			}
		}
	}
}

// SetInjection stores an injection, or removes it if it is nil.
func (s *Store) SetInjection(key Key, in *Injection) Affected {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, touched := s.injections[key], s.matched[key]
	for ref := range touched {
		m := s.targets[ref]
		m.concerned.Delete(old)
		m.candidates = slices.DeleteFunc(m.candidates, func(c Candidate) bool { return c.Injection == old })
	}
	delete(s.injections, key)
	delete(s.matched, key)
	if in != nil {
		s.injections[key], s.matched[key] = in, sets.New[target.Ref]()
		for _, m := range s.targets {
			s.match(in, m)
		}
	}

	injections, targets := sets.New(key), []target.Ref(nil)
	for ref := range touched.Union(s.matched[key]) {
		m := s.targets[ref]
		if winners := ChooseWinners(m.candidates); !maps.Equal(winners, m.winners) {
			m.winners, targets = winners, append(targets, ref)
			for _, c := range m.candidates {
				injections.Insert(c.Key)
			}
		}
	}
	return Affected{injections.UnsortedList(), targets}
}

// SetTarget stores a version of a target, or removes it if that is nil.
func (s *Store) SetTarget(ref target.Ref, t *target.Target) Affected {
	s.mu.Lock()
	defer s.mu.Unlock()
	injections := sets.New[Key]()
	old := s.targets[ref]
	if old != nil && t != nil && old.target.SameShapeAs(t) {
		old.target = t
		for _, in := range old.winners {
			injections.Insert(in.Key)
		}
		return Affected{injections.UnsortedList(), []target.Ref{ref}}
	}

	if old != nil {
		delete(s.targets, ref)
		for in := range old.concerned {
			s.matched[in.Key].Delete(ref)
			injections.Insert(in.Key)
		}
	}
	if t != nil {
		m := &match{target: t, concerned: sets.New[*Injection]()}
		for _, in := range s.injections {
			s.match(in, m)
		}
		m.winners, s.targets[ref] = ChooseWinners(m.candidates), m
		for in := range m.concerned {
			injections.Insert(in.Key)
		}
	}
	return Affected{injections.UnsortedList(), []target.Ref{ref}}
}

func (s *Store) match(in *Injection, m *match) {
	selection := in.Selector.Select(m.target)
	if selection.Empty() && !in.Selector.Names(m.target) {
		return
	}
	m.concerned.Insert(in)
	s.matched[in.Key].Insert(m.target.Ref())
	if len(selection.Slots) > 0 {
		c := Candidate{Injection: in}
		for _, slot := range selection.Slots {
			c.Slots = append(c.Slots, slot.Name)
		}
		m.candidates = append(m.candidates, c)
	}
}
