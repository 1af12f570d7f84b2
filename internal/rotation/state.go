// Package rotation keeps what a CAInjection must remember so that no server's
// CA is withdrawn while it is in use. All of it is pure.
package rotation

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"cagraft.dev/cagraft/internal/bundle"
)

// State is the bundle of a CAInjection with its past. The zero value has none.
type State struct {
	trust  bundle.Trust
	bundle bundle.Bundle
	adoption
	overlap time.Duration
	// changed is when anything but a time last changed.
	changed time.Time
}

// Input is what the next state depends on.
type Input struct {
	// Current is what the sources give. It is empty while they give nothing good.
	Current bundle.Bundle
	// Issued are the CAs of a selfSigned source, which count even then.
	Issued  bundle.Bundle
	Overlap time.Duration
	// Selection identifies spec.targets, and Slots lists what that selects.
	Selection string
	Slots     func() []Slot
	Now       time.Time
}

// Next returns the state after a reading of the sources.
func (s State) Next(in Input) State {
	if in.Current.Empty() {
		if s.trust.Current.Empty() {
			return State{}
		}
		in.Current = in.Issued.With(slices.DeleteFunc(s.trust.Current.Certificates(), func(c bundle.Certificate) bool {
			return in.Issued.Has(c.Fingerprint) || !in.Issued.Empty() && c.Expired(in.Now)
		}))
	}
	next := State{trust: s.trust.Rotate(in.Current, in.Overlap, in.Now), overlap: in.Overlap, changed: s.changed}
	next.bundle = next.trust.Bundle()
	next.adoption = s.adopt(in, next.bundle)
	if next.Identity() != s.Identity() {
		next.changed = in.Now.Truncate(time.Microsecond)
	}
	return next
}

// Newer picks between the state in memory, which outlives a refused status
// update, and the stored one, which outlives a restart and is shared by replicas.
func Newer(remembered, stored State) State {
	if remembered.changed.After(stored.changed) && remembered.Identity() != stored.Identity() || stored.bundle.Empty() {
		return remembered
	}
	return stored
}

// Bundle returns what every slot gets: the current and the retiring certificates.
func (s State) Bundle() bundle.Bundle { return s.bundle }

// Retiring reports whether the bundle has a CA that has left the sources.
func (s State) Retiring() bool { return len(s.trust.Retiring) > 0 }

// Identity differs between states that differ in more than their times.
func (s State) Identity() string {
	parts := []string{s.trust.Current.Digest(), s.bundle.Digest(), s.selection}
	for _, a := range s.adopted {
		parts = append(parts, a.Fingerprint, strconv.Itoa(len(a.slots)))
	}
	return strings.Join(parts, " ")
}

// Deadline is when time alone next changes the state, or zero if it never does.
func (s State) Deadline(now time.Time) time.Time {
	var deadline time.Time
	consider := func(at time.Time) {
		if !at.Before(now) && (deadline.IsZero() || at.Before(deadline)) {
			deadline = at
		}
	}
	consider(s.trust.Current.NearestExpiry())
	for _, r := range s.trust.Retiring {
		consider(r.Until(s.overlap))
	}
	for _, a := range s.adopted {
		consider(a.Until(s.overlap))
	}
	return deadline
}
