package state

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/drift"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// replicaLag is how long after a change of the sources another replica may
// still write the previous bundle.
const replicaLag = 2 * time.Second

// Reading is the result of reading an injection's sources once.
type Reading struct {
	Version Version
	// Request is the reconcile request that this reading answers.
	Request string

	State    rotation.State
	Warnings []string
	// Err is why the bundle is only the last good one, or empty.
	Err *source.Error

	// Revision changes with anything that was read, and Changed is when it did.
	Revision string
	Changed  time.Time
	// Stored stands for the status.bundle that this reading began with.
	Stored digest.Digest
	// Sequence is that of the store before the first read.
	Sequence Sequence
	// Known has the slots that have been adopted from. It is nil while there is no bundle.
	Known rotation.SlotSet

	// Addresses are those that the injection's slots call, and Interval is how often to probe them.
	Addresses sets.Set[target.Address]
	Interval  time.Duration
	// Orphaned is since when an annotation has had no target, if so.
	Orphaned time.Time
	// Serving has the serving certificates that the sources hold.
	Serving []verify.Chain
}

// For returns the reading if it is that of the injection's generation, or else nil.
func (r *Reading) For(in *Injection) *Reading {
	if r == nil || r.Version != in.Version {
		return nil
	}
	return r
}

// Unread reports whether the sources may be fine, but could not be read.
func (r *Reading) Unread() bool { return r.Err != nil && r.Err.Unread }

// Predates reports whether the target's values need a later reading, since they
// may come from a replica that knows a newer bundle.
func (r *Reading) Predates(ref target.Ref, store *Store) bool {
	return store.ChangedSince(ref, r.Sequence)
}

// Adopted reports whether this reading knew that the injection may write the slot.
func (r *Reading) Adopted(t *target.Target, slot target.Slot) bool {
	return r.Known.Has(rotation.Slot{Target: t, Slot: slot})
}

// Precedes reports whether a probe, which may be nil, began after the sources last changed.
func (r *Reading) Precedes(servers *verify.Servers) bool {
	return servers != nil && !servers.Began.Before(r.Changed)
}

// RecentlyChanged reports whether a replica whose reading or clock is a moment
// off could want another bundle now.
func (r *Reading) RecentlyChanged(now time.Time) bool {
	deadline := r.State.Deadline(now)
	aboutToChange := !deadline.IsZero() && deadline.Sub(now) < replicaLag
	return now.Sub(r.Changed) < replicaLag || aboutToChange
}

// Epoch is that of the drift on a target under this reading.
func (r *Reading) Epoch(t *target.Target) drift.Epoch {
	return drift.Epoch{Injection: r.Version.UID, Generation: r.Version.Generation, Request: r.Request, Target: t.UID}
}

// Ownership is the injection's, except that while its sources give nothing it
// takes nothing from the old injector either.
func (r *Reading) Ownership(in *Injection) v1alpha1.FieldOwnership {
	emptyByDesign := in.Sourceless && r.Err == nil
	if r.State.Bundle().Empty() && !emptyByDesign {
		return v1alpha1.FieldOwnership{}
	}
	return in.Ownership
}
