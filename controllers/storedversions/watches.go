package storedversions

import (
	"slices"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// workers is more than one, since an admission webhook can stall the write to a CRD.
const workers = 4

// SetupWithManager subscribes to the CRDs that have several versions, and to who selects them.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	r.State.Changes.Subscribe(func(affected state.Affected) { r.queue.Add(r.withSeveralVersions(affected.Targets)...) })
	r.State.Assessments.Subscribe(func(ref target.Ref) { r.queue.Add(ref) })
	return r.queue.Register(mgr, queue.Controller[target.Ref]{
		Name: "storedversions", Reconciler: r, Object: target.Ref.Object, Workers: workers,
		Initial: func() []target.Ref { return r.withSeveralVersions(r.State.Refs(target.CRD)) },
	})
}

// withSeveralVersions returns the CRDs that have several versions, that are gone, or that still have an annotation or
// a finding to clear.
func (r *Reconciler) withSeveralVersions(refs []target.Ref) []target.Ref {
	return slices.DeleteFunc(slices.Clone(refs), func(ref target.Ref) bool {
		if ref.Kind != target.CRD {
			return true
		}
		crd, _ := r.State.Target(ref)
		if crd == nil {
			return false
		}
		return len(crd.Versions.All) == 1 && crd.Versions.Record.String() == "" && r.State.OldVersions.Get(ref) == nil
	})
}
