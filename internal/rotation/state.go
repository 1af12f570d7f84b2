// Package rotation keeps what a CAInjection must remember so that no server's
// CA is withdrawn while it is in use. All of it is pure.
package rotation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/deadline"
	"cagraft.dev/cagraft/internal/text"
)

// State is the bundle of a CAInjection with its past. The zero value has none.
type State struct {
	trust  Trust
	bundle bundle.Bundle
	adoption
	// issued has the fingerprints of the current CAs that came from a selfSigned source.
	issued  sets.Set[string]
	overlap time.Duration
	// changed is when anything but a time last changed.
	changed time.Time
	// doubted has the addresses of the slots that have an adopted CA.
	doubted sets.Set[string]
	// refused is set while the sources have no room beside a CA that is in use.
	refused bool
}

// Input is what the next state depends on.
type Input struct {
	// Current is what the sources give. It is empty while they give nothing good.
	Current bundle.Bundle
	// Issued are the CAs of a selfSigned source, which count even then.
	Issued  bundle.Bundle
	Overlap time.Duration
	// Slots are the slots that the injection may write now. Known are the slots at the last reading of the sources, and
	// is nil if this process has not read them yet.
	Slots []Slot
	Known SlotSet
	// Use, if set, tells which CAs are still needed beside the current ones.
	Use func(current bundle.Bundle) *Use
	// KeepWhileInUse keeps a CA past its overlap for as long as Use shows that it is needed.
	KeepWhileInUse bool
	Now            time.Time
}

// holding returns the evidence that may hold a CA back.
func (in Input) holding(use *Use) *Use {
	if !in.KeepWhileInUse {
		return nil
	}
	return use
}

// Next returns the state after a reading of the sources.
func (s State) Next(in Input) State {
	next := s.next(in)
	if next.trust.Overfull && !in.Current.Empty() {
		in.Current = bundle.Bundle{}
		next = s.next(in)
		next.refused = true
	}
	return next
}

// Refused reports whether the last good bundle stays, since what the sources give
// would push a CA that is in use past the size limit.
func (s State) Refused() bool { return s.refused }

// Unprobed reports whether the servers must still be probed to find out who uses a retired CA.
func (s State) Unprobed() bool { return slices.ContainsFunc(s.retired(), Retired.Unprobed) }

func (s State) next(in Input) State {
	var kept sets.Set[string]
	if in.Current.Empty() {
		if s.trust.Current.Empty() {
			return State{}
		}
		in.Current = s.lastGood(in)
		kept = s.issued
	}
	next := State{issued: sets.New[string](), overlap: in.Overlap, changed: s.changed}
	for _, c := range in.Current.Certificates() {
		if in.Issued.Has(c.Fingerprint) || kept.Has(c.Fingerprint) {
			next.issued.Insert(c.Fingerprint)
		}
	}
	next.adoption = s.adopt(in, s.bundle)
	var use *Use
	anyRetired := s.bundle.PEM() != in.Current.PEM() || len(next.adopted) > 0
	if anyRetired && in.Use != nil && in.Overlap > 0 {
		use = in.Use(in.Current)
	}
	next.trust = s.trust.Rotate(in.Current, in.Overlap, in.holding(use), in.Now)
	next.bundle = next.trust.Bundle()
	next.adoption = next.withdraw(in, use, next.bundle).withinBudget(in.Slots).keepBytes(in.Slots)
	next.doubted = sets.New[string]()
	for _, slot := range in.Slots {
		if len(next.adopted) > 0 && len(next.fingerprints(slot)) > 0 {
			next.doubted.Insert(slot.HostPort())
		}
	}
	if next.Identity() != s.Identity() {
		next.changed = in.Now.Truncate(time.Microsecond)
	}
	return next
}

// lastGood stands in for sources that give nothing good. A selfSigned source counts even then, and replaces its own earlier CAs.
func (s State) lastGood(in Input) bundle.Bundle {
	if in.Issued.Empty() {
		return s.trust.Current
	}
	others := slices.DeleteFunc(s.trust.Current.Certificates(), func(c bundle.Certificate) bool {
		superseded := s.issued.Has(c.Fingerprint)
		return superseded || c.Expired(in.Now) || in.Issued.Has(c.Fingerprint)
	})
	return in.Issued.With(others, bundle.MaxSize)
}

// Newer picks between the state in memory, which outlives a refused status
// update, and the stored one, which outlives a restart and is shared by replicas.
func Newer(remembered, stored State) State {
	if remembered.changed.After(stored.changed) || stored.bundle.Empty() {
		return remembered
	}
	return stored
}

// Bundle returns what every slot gets: the current and the retiring certificates.
func (s State) Bundle() bundle.Bundle { return s.bundle }

// WithdrawsAtOnce reports whether the overlap is zero, as it is for a compromised CA.
func (s State) WithdrawsAtOnce() bool { return s.overlap == 0 }

// Overdue is from when a certificate of the sources should have been renewed, or zero without any.
func (s State) Overdue() time.Time {
	_, at := s.trust.Current.FirstOverdue(bundle.AlertNotice)
	return at
}

// Known returns all that servers may have been using: the bundle, what was adopted, and what is about to be.
func (s State) Known(slots []Slot) bundle.Bundle {
	all := s.bundle.Certificates()
	for _, a := range s.adopted {
		if a.PEM != "" {
			all = append(all, a.Certificate)
		}
	}
	for _, slot := range slots {
		former, _ := bundle.Trusted(slot.Former)
		all = append(all, former.Certificates()...)
	}
	return bundle.New(all...)
}

// Retiring reports whether the bundle has a CA that has left the sources.
func (s State) Retiring() bool { return len(s.trust.Retiring) > 0 }

// Waiting reports whether a change of a server may change the state.
func (s State) Waiting() bool { return s.Retiring() || len(s.adopted) > 0 || s.refused }

func (s State) retired() []Retired {
	all := slices.Clone(s.trust.Retiring)
	for _, a := range s.adopted {
		all = append(all, a.Retired)
	}
	return all
}

// Doubted returns the addresses whose servers decide whether an adopted CA may go at once.
func (s State) Doubted() sets.Set[string] { return s.doubted }

// HeldBack returns the CAs that stay past their overlap, since they are in use.
func (s State) HeldBack(now time.Time) []Retired {
	return slices.DeleteFunc(s.retired(), func(r Retired) bool { return len(r.UsedBy) == 0 || now.Before(r.Until(s.overlap)) })
}

// Warnings returns what the user should know of this state.
func (s State) Warnings(now time.Time) (warnings []string) {
	if held := s.HeldBack(now); len(held) > 0 {
		warnings = append(warnings, fmt.Sprintf(`%s kept past the overlap: "%s", which expires %s, is still needed by %s; reissue that serving certificate, and restart its server`,
			text.Count(len(held), "CA"), text.Line(held[0].Subject, 80), held[0].NotAfter.UTC().Format(time.RFC3339), text.List(held[0].UsedBy)))
	}
	if s.full() {
		warnings = append(warnings, "cagraft has reached its limit for adopting certificates that it finds in slots, and removed any further certificates at once; add the CAs that are still in use to spec.sources")
	}
	return warnings
}

// Identity returns a string that is equal for two states if they differ only in their times.
func (s State) Identity() string {
	parts := []string{s.trust.Current.Digest(), s.bundle.Digest()}
	for _, r := range s.retired() {
		parts = append(parts, r.UsedBy...)
	}
	for _, a := range s.adopted {
		parts = append(parts, a.Fingerprint, strconv.Itoa(len(a.slots)))
		parts = append(parts, sets.List(a.neededBy)...)
	}
	return strings.Join(parts, " ")
}

// Deadline is when time alone next changes the state, or zero if it never does.
func (s State) Deadline(now time.Time) time.Time {
	changes := []time.Time{s.trust.Current.NearestExpiry()}
	for _, r := range s.retired() {
		changes = append(changes, r.Until(s.overlap), r.NotAfter)
	}
	// A certificate is still valid at its last moment, so one of just now counts.
	return deadline.Next(now.Add(-time.Nanosecond), changes...)
}

// WithoutSlots is the state once all slots are gone. The overlap of a CA that was in use starts again.
func (s State) WithoutSlots(now time.Time) State {
	s.trust.Retiring = slices.Clone(s.trust.Retiring)
	for i, r := range s.trust.Retiring {
		s.trust.Retiring[i] = new(Use).Apply(r, now)
	}
	return s
}

// RetiringUntil is when the overlap of the last retiring CA ends, or zero if there is none.
func (s State) RetiringUntil() (last time.Time) {
	for _, r := range s.trust.Retiring {
		if r.Until(s.overlap).After(last) {
			last = r.Until(s.overlap)
		}
	}
	return last
}
