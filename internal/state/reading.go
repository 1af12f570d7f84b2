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

// For returns the bundle if it is that of the injection's generation, or else nil.
func (b *Reading) For(in *Injection) *Reading {
	if b == nil || b.Version != in.Version {
		return nil
	}
	return b
}

// Unread reports whether the sources may be fine, but could not be read.
func (b *Reading) Unread() bool { return b.Err != nil && b.Err.Unread }

// Predates reports whether the target's values need a later reading, since they
// may come from a replica that knows a newer bundle.
func (b *Reading) Predates(ref target.Ref, store *Store) bool {
	return store.ChangedSince(ref, b.Sequence)
}

// Adopted reports whether this reading knew that the injection may write the slot.
func (b *Reading) Adopted(t *target.Target, slot target.Slot) bool {
	return b.Known.Has(rotation.Slot{Target: t, Slot: slot})
}

// Precedes reports whether a probe, which may be nil, began after the sources last changed.
func (b *Reading) Precedes(servers *verify.Servers) bool {
	return servers != nil && !servers.Began.Before(b.Changed)
}

// RecentlyChanged reports whether a replica whose reading or clock is a moment
// off could want another bundle now.
func (b *Reading) RecentlyChanged(now time.Time) bool {
	deadline := b.State.Deadline(now)
	return now.Sub(b.Changed) < replicaLag || !deadline.IsZero() && deadline.Sub(now) < replicaLag
}

// Epoch is that of the drift on a target under this bundle.
func (b *Reading) Epoch(t *target.Target) drift.Epoch {
	return drift.Epoch{Injection: b.Version.UID, Generation: b.Version.Generation, Request: b.Request, Target: t.UID}
}

// Ownership is the injection's, except that while its sources give nothing it
// takes nothing from the old injector either.
func (b *Reading) Ownership(in *Injection) v1alpha1.FieldOwnership {
	if b.State.Bundle().Empty() && (!in.Sourceless || b.Err != nil) {
		return v1alpha1.FieldOwnership{}
	}
	return in.Ownership
}
