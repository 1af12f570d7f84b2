package status

import (
	"cmp"
	"slices"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// oldVersions is a selected CRD that has an old stored version.
type oldVersions struct {
	crd target.Ref
	*conversion.Finding
	// failure is why its last migration failed, if it did.
	failure string
}

// storedVersions is the state of the CRDs that an injection selects.
type storedVersions struct {
	anyCRD bool
	// old has the worst first.
	old []oldVersions
	// unassessed are the CRDs that have not been assessed yet.
	unassessed []target.Ref
}

func (r *Reconciler) storedVersions(in *state.Injection) (stored storedVersions) {
	for a := range r.State.Assignments(in) {
		selected := len(a.Slots) > 0 || a.Skip != nil
		if a.Target.Kind != target.CRD || !selected {
			continue
		}
		stored.anyCRD = true
		ref := a.Target.Ref()
		finding := r.State.OldVersions.Get(ref)
		switch {
		case len(a.Target.Versions.Old) == 0:
		case finding == nil:
			stored.unassessed = append(stored.unassessed, ref)
		default:
			stored.old = append(stored.old, oldVersions{ref, finding, r.State.MigrationFailures.Get(ref)})
		}
	}
	slices.SortFunc(stored.old, func(a, b oldVersions) int {
		return cmp.Or(cmp.Compare(b.Level, a.Level), cmp.Compare(b.failure, a.failure), a.crd.Compare(b.crd))
	})
	return stored
}

// setStorageMigrated leaves the condition as it is while a finding is still to come.
func setStorageMigrated(obj *v1alpha1.CAInjection, stored storedVersions) {
	switch {
	case len(stored.unassessed) > 0:
	case len(stored.old) > 0:
		worst := stored.old[0]
		message := worst.Describe(worst.crd) + andMore(len(stored.old)-1, "CRD")
		if worst.failure != "" {
			message += ". " + worst.failure
		}
		setCondition(obj, v1alpha1.StorageMigratedCondition, metav1.ConditionFalse, v1alpha1.OldStoredVersionReason, message)
	case stored.anyCRD:
		setCondition(obj, v1alpha1.StorageMigratedCondition, metav1.ConditionTrue, v1alpha1.MigratedReason,
			"Each selected CRD has its objects only in its storage version")
	default:
		conditions.Delete(obj, v1alpha1.StorageMigratedCondition)
	}
}
