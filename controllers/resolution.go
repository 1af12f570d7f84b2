package controllers

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/inventory"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

// resolution is one reading of a CAInjection's sources.
type resolution struct {
	version

	state    rotation.State
	warnings []string
	// err is why the bundle is only the last good one, or empty.
	err *source.Error
	// request is the reconcile request that this reading answers.
	request string
	// stored is what the status had at this reading.
	stored *v1alpha1.BundleStatus
	// annotated has the targets of an annotation that this reading knew of.
	annotated sets.Set[target.Ref]

	// readAt is a moment before the first read.
	readAt time.Time
	// revision changes with anything that was read, and since is when it did.
	revision string
	since    time.Time
}

func (r *resolution) bundle() bundle.Bundle { return r.state.Bundle() }

// predates reports whether the target needs a later reading. Its value may come
// from a replica that knows a newer bundle, or be still to adopt.
func (r *resolution) predates(e inventory.Entry) bool {
	return e.ValuesSeen.After(r.readAt) || r.annotated != nil && !r.annotated.Has(e.Ref())
}

// bundleFor returns what the slot is to hold. It is empty if the slot is to
// be left alone.
func (r *resolution) bundleFor(t *target.Target, slot target.Slot) bundle.Bundle {
	want := r.state.BundleFor(rotation.Slot{Target: t.Name, Slot: slot})
	if r.err == nil || !r.err.Unread || want.HeldBy(slot.Value()) {
		return want
	}
	// A replica that can read the sources may have written a newer bundle.
	if held, clean := bundle.Trusted(slot.Value()); clean && !held.Empty() {
		return bundle.Bundle{}
	}
	return want
}

// inFlux reports whether a replica whose reading or clock is a moment off
// could want another bundle now.
func (r *resolution) inFlux(now time.Time) bool {
	deadline := r.state.Deadline(now)
	return now.Sub(r.since) < replicaLag || !deadline.IsZero() && deadline.Sub(now) < replicaLag
}
