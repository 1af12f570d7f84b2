package state

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/target"
)

// watchLag is how long a reply outranks a watch event of a lower version. It
// is not for ever, because a restored etcd starts again from lower versions.
const watchLag = time.Minute

// Sequence puts the changes of all caBundle values in order.
type Sequence uint64

// version is the newest that is known of a target. It merges watch events with the replies
// to our own requests, so that a watch that lags behind a write does not cause the write again.
type version struct {
	target     *target.Target
	valuesSeen Sequence
	// replied is when it came in a reply, or zero if it came from the watch.
	replied time.Time
	// former is by the name of the slot.
	former map[string]former
}

// Sequence returns the number of the latest change of a value.
func (s *Store) Sequence() Sequence {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.sequence
}

// ChangedSince reports whether the target's values were first seen after that.
func (s *Store) ChangedSince(ref target.Ref, sequence Sequence) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.versionOf(ref).valuesSeen > sequence
}

// Watched takes a change from a watch. A target that is gone has no current version.
func (s *Store) Watched(old, current *target.Target) {
	s.put(cmp.Or(current, old).Ref(), version{target: current}, func(known version) bool {
		if current == nil {
			return known.target != nil
		}
		// The watch's copy replaces a reply of the same version, since the informer keeps that copy in memory anyway.
		return s.clock.Since(known.replied) > watchLag || current.ResourceVersion == known.target.ResourceVersion || newer(current, known.target)
	})
}

// Replied takes a version from a reply. Only the watch adds targets: a late
// reply must not bring a deleted one back. It passes over nil.
func (s *Store) Replied(t *target.Target) {
	if t == nil {
		return
	}
	s.put(t.Ref(), version{target: t, replied: s.clock.Now()}, func(known version) bool {
		return known.target != nil && known.target.UID == t.UID && newer(t, known.target)
	})
}

func newer(t, than *target.Target) bool {
	order, err := resourceversion.CompareResourceVersion(t.ResourceVersion, than.ResourceVersion)
	return err != nil || order > 0
}

func (s *Store) versionOf(ref target.Ref) version {
	if m := s.targets[ref]; m != nil {
		return m.version
	}
	return version{}
}

// outcome is what a change to a target did. The zero value is that it was too old.
type outcome struct {
	taken    bool
	old      *target.Target
	affected Affected
}

// put stores a version if it replaces the known one, and tells the subscribers.
func (s *Store) put(ref target.Ref, next version, replaces func(known version) bool) {
	result, done := s.putUnmatched(ref, next, replaces)
	if !done {
		result = s.putMatched(ref, next, replaces)
	}
	if !result.taken {
		return
	}
	old, current := result.old, next.target
	s.Versions.Publish(Change[target.Ref, *target.Target]{ref, old, current})
	alike := old != nil && current != nil && old.SameAs(current) && old.Claimed() == current.Claimed()
	if !alike {
		s.Changes.Publish(result.affected)
	}
}

// putUnmatched does nothing if the version has a new shape.
func (s *Store) putUnmatched(ref target.Ref, next version, replaces func(version) bool) (result outcome, done bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.versionOf(ref)
	switch {
	case !replaces(known):
		return outcome{}, true
	case known.target == nil, next.target == nil, !known.target.SameShapeAs(next.target):
		return outcome{}, false
	}
	m := s.targets[ref]
	// The mark of a slot without a winner decides whom the target concerns.
	for i, slot := range next.target.Slots {
		was := known.target.Slots[i]
		markChanged := slot.Mark != was.Mark || slot.Intact() != was.Intact()
		if m.winners[slot.Name] == nil && markChanged {
			return outcome{}, false
		}
	}
	m.version = s.number(next, known)
	winners := sets.New(m.winners.keys()...).UnsortedList()
	return outcome{true, known.target, Affected{Injections: winners, Targets: []target.Ref{ref}}}, true
}

func (s *Store) putMatched(ref target.Ref, next version, replaces func(version) bool) outcome {
	s.matching.Lock()
	defer s.matching.Unlock()
	m := s.matchTarget(next.target)

	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.versionOf(ref)
	if !replaces(known) {
		return outcome{} // a later version has come meanwhile
	}
	m.version = s.number(next, known)
	return outcome{true, known.target, s.replace(ref, m)}
}

// number gives a version its place in the sequence.
func (s *Store) number(next, known version) version {
	next.valuesSeen = known.valuesSeen
	if next.target == nil {
		return next
	}
	next.former = formerSlots(known, next.target, s.clock.Now())
	if known.target == nil || !known.target.SameValuesAs(next.target) {
		s.sequence++
		next.valuesSeen = s.sequence
	}
	return next
}
