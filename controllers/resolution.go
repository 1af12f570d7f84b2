package controllers

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// resolution is one reading of a CAInjection's sources.
type resolution struct {
	version
	goodBundle

	warnings []string
	// err is why the bundle is only the last good one, or empty.
	err *source.Error
	// request is the reconcile request that this reading answers.
	request string
	// stored is the digest that the status had at this reading.
	stored string

	// readAt is a moment before the first read.
	readAt time.Time
	// revision changes with anything that was read, and since is when it did.
	revision string
	since    time.Time
}

// bundleFor returns what the slot is to hold. It is empty if the slot is to
// be left alone.
func (r *resolution) bundleFor(slot target.Slot) bundle.Bundle {
	if r.spares(slot) {
		return bundle.Bundle{}
	}
	return r.bundle
}

// spares reports whether the slot may hold a newer bundle than our last good
// one, from a replica that can read the sources.
func (r *resolution) spares(slot target.Slot) bool {
	if r.err == nil || !r.err.Unread || r.bundle.HeldBy(slot.Value()) {
		return false
	}
	held, clean := bundle.Trusted(slot.Value())
	return clean && !held.Empty()
}

// goodBundle is a bundle that the sources once gave.
type goodBundle struct {
	bundle  bundle.Bundle
	changed time.Time
}

// lastGood returns the newer of the bundles in memory and in the status. The
// one outlives a refused status update, the other a restart.
func lastGood(last *resolution, status *v1alpha1.BundleStatus) goodBundle {
	var stored goodBundle
	if status != nil {
		stored.bundle, _ = bundle.Trusted(status.PEM)
		stored.changed = status.LastChangeTime.Time
	}
	if last != nil && (stored.bundle.Empty() || last.changed.After(stored.changed)) {
		return last.goodBundle
	}
	return stored
}

// status describes the bundle. It returns old if that says the same, so that
// replicas with different clocks do not rewrite each other's.
func (g goodBundle) status(old *v1alpha1.BundleStatus) *v1alpha1.BundleStatus {
	if g.bundle.Empty() {
		return nil
	}
	if digestOf(old) == g.bundle.Digest() && old.PEM == g.bundle.PEM() {
		return old
	}
	status := &v1alpha1.BundleStatus{
		Digest:         g.bundle.Digest(),
		LastChangeTime: metav1.NewMicroTime(g.changed),
		NearestExpiry:  metav1.NewTime(g.bundle.NearestExpiry()),
		PEM:            g.bundle.PEM(),
	}
	for _, c := range g.bundle.Certificates() {
		status.Certificates = append(status.Certificates, v1alpha1.CertificateStatus{
			Fingerprint: c.Fingerprint,
			Subject:     text.Line(c.Subject, v1alpha1.MaxSubjectLength),
			NotAfter:    metav1.NewTime(c.NotAfter),
		})
	}
	return status
}

func digestOf(status *v1alpha1.BundleStatus) string {
	if status == nil {
		return ""
	}
	return status.Digest
}
