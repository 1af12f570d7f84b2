package status

import (
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/slot"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// snapshot is all that a status follows from.
type snapshot struct {
	injection *state.Injection
	reading   *state.Reading
	// targets is a sequence, so that the search for a pending one can end early.
	targets iter.Seq2[state.Assignment, state.Write]
	self    state.Installation
	stored  storedVersions
	saved   state.Saved
	// missing are the exact names that no target has, and the kinds that are unknown.
	missing     []v1alpha1.TargetSelector
	certificate state.Certificate
	// guards is nil without --guard.
	guards  map[*target.Kind]state.Guard
	servers *state.Map[target.Address, *verify.Servers]
	kinds   target.Kinds
	watches state.WatchStates
	// called yields the server name of every slot in the cluster.
	called iter.Seq[string]

	// alarms are those of the last report.
	alarms alarms
	// sawConflict is set if this process made the Contested condition that is stored.
	sawConflict  bool
	started, now time.Time
}

// share is one target of a snapshot, with what is still to do to it.
type share struct {
	state.Assignment

	write     state.Write
	plan      ssa.Plan
	contested bool
	// At most one of these is set.
	failure           error
	heldBack, pending bool
}

func (s snapshot) shares() iter.Seq[share] {
	return func(yield func(share) bool) {
		for a, write := range s.targets {
			if s.injection.Key.Kind == state.Annotation {
				// An annotation gives way to a CAInjection without reporting a conflict.
				a.Lost = nil
				if len(a.Won) == 0 {
					continue
				}
			}
			plan := slot.Decide(s.self, s.injection, s.reading, a, write.Hold)
			sh := share{Assignment: a, write: write, plan: plan, contested: write.Drift.Contested(s.reading.Epoch(a.Target))}
			mustRelease := len(sh.plan) > 0 && a.Target.Claimed()
			switch {
			case sh.contested && write.Drift.HoldsBack():
				sh.heldBack = true
			case sh.plan.Done() && !mustRelease:
			case write.Failure.Err != nil && write.Failure.Revision == s.reading.Revision:
				sh.failure = write.Failure.Err
			case !sh.plan.Writes() && write.Drift.NotBefore(sh.plan).After(s.now):
				// The values are right, and another condition tells of the rest.
			default:
				sh.pending = true
			}
			if !yield(sh) {
				return
			}
		}
	}
}

// issuerError is why the Secret of a selfSigned source cannot be written, if so.
func (s snapshot) issuerError() *source.Error {
	if !s.injection.Issues() || s.certificate.Version != s.injection.Version {
		return nil
	}
	return s.certificate.Err
}

// issuing reports whether the Secret of a selfSigned source is still to write.
func (s snapshot) issuing() bool {
	if !s.injection.Issues() || s.issuerError() != nil || s.certificate.TakenBy != "" {
		return false
	}
	if s.certificate.Version != s.injection.Version || s.unissued() {
		return true
	}
	var called []string
	for a := range s.targets {
		called = append(called, a.ServerNames(s.injection.Key.Namespace)...)
	}
	return !sets.New(s.certificate.Names...).HasAll(s.injection.Request(called).Names...)
}

// unissued reports whether the sources lack only a Secret that the issuer has yet to write.
func (s snapshot) unissued() bool { return s.reading.Err != nil && s.reading.Err.Unissued }

// sourceError is why the sources give no bundle. A Secret that is about to be issued is not an error.
func (s snapshot) sourceError() *source.Error {
	if err := s.issuerError(); err != nil || s.unissued() {
		return err
	}
	return s.reading.Err
}
