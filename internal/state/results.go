package state

import (
	"time"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/drift"
	"cagraft.dev/cagraft/internal/selector"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

// Write is what happened between one injection and one target, and the target
// does not show.
type Write struct {
	Failure Failure
	Drift   drift.Tracker
	// InSync is when the target last got or held what was wanted at the time.
	InSync time.Time
	Hold   Hold
}

// Hold is what cagraft leaves undone on a CRD, since another manager's claim keeps its objects from losing fields.
type Hold int

// The holds.
const (
	NoHold Hold = iota
	// HoldClaims evicts no claim.
	HoldClaims
	// HoldBundle also writes no bundle over a claim.
	HoldBundle
)

// Limit returns the policy that is left of a spec.fieldOwnership.
func (h Hold) Limit(spec v1alpha1.FieldOwnership) v1alpha1.FieldOwnership {
	switch h {
	case HoldClaims:
		return v1alpha1.FieldOwnership{OnConflict: spec.OnConflict}
	case HoldBundle:
		return v1alpha1.FieldOwnership{OnConflict: v1alpha1.Yield}
	}
	return spec
}

// Failure is a write that went wrong. The zero value is none.
type Failure struct {
	Err error
	// Target and Revision are the target and the sources that it went wrong with.
	Target   *target.Target
	Revision string
	RetryAt  time.Time
}

// Certificate is the state of a serving certificate.
type Certificate struct {
	Version Version
	Names   []string
	Err     *source.Error
	// Shipped is set if the Secret is a deployer's.
	Shipped *v1alpha1.ShippedSecret
	// TakenBy names the writer that has put its own certificate back, while cagraft leaves the Secret to it.
	TakenBy string
}

// Saved is the state of an injection in the stored InjectionTable. The zero value is that it is there, whole.
type Saved struct {
	// Pending is set while a change is on its way, and Omitted if a part has no room.
	Pending, Omitted bool
	// Problem is why the table cannot be stored.
	Problem string
}

// Guard is what a dry run found. The zero value is that there was none.
type Guard struct {
	Checked, InEffect bool
	// OnlyKeeps is set if bundles are kept, but new slots are not filled.
	OnlyKeeps bool
	// Failure is why the dry run gave no answer. It is for the eyes of FailedFor alone, whose target it names.
	Failure   string
	FailedFor Key
}

// Watch is the state of the watch of an optional kind. The zero value is that its targets are still to come.
type Watch struct {
	Synced bool
	// Problem is why there is no watch. Absent is set if that is for lack of the CRD.
	Problem string
	Absent  bool
}

// WatchStates has that of each optional kind.
type WatchStates map[*target.Kind]Watch

// Unseen reports whether targets that a selector may match are missing from the
// store: since their kind is still loading, or since it cannot be watched.
func (states WatchStates) Unseen(s selector.Selector) (loading, failing bool) {
	for kind, watch := range states {
		incomplete := !watch.Synced && !watch.Absent
		selectable := s.AsksFor(kind.Name) || s.AsksFor("")
		if incomplete && selectable {
			loading = loading || watch.Problem == ""
			failing = failing || watch.Problem != ""
		}
	}
	return loading, failing
}
