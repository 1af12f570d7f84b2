package ownership

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// FieldManager is the name under which cagraft writes.
const FieldManager = "cagraft"

// BorrowedField is a field of the metadata that cagraft's apply under a deployer's
// name sets to "". That stores nothing, but leaves a claim, by which the next process
// can tell our caBundle from one that Git holds. The deployer's next apply drops both claims.
const BorrowedField = "generateName"

// OverriddenPath is the field of the annotation cagraft.dev/overridden.
var OverriddenPath = extend(nil, "metadata", "annotations", v1alpha1.OverriddenAnnotation)

// Borrowed is a deployer's managedFields entry that has a claim of cagraft's in it.
type Borrowed struct {
	Index int
	Entry metav1.ManagedFieldsEntry
	// Released are its fields without that claim.
	Released *metav1.FieldsV1
}

// FindBorrowed returns such an entry of a kind that has one slot, or nil.
func FindBorrowed(entries []metav1.ManagedFieldsEntry, layout *Layout) (*Borrowed, error) {
	sign := extend(nil, "metadata", BorrowedField)
	for i, entry := range entries {
		// Most entries are spared a further parse.
		mayHaveSign := entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), BorrowedField)
		if !mayHaveSign || entry.Operation != metav1.ManagedFieldsOperationApply {
			continue
		}
		owned := Owned(entry)
		if !owned.Has(sign) {
			continue
		}
		ours := fieldpath.NewSet(sign, OverriddenPath,
			extend(extend(nil, layout.Config...), BundleField),
			extend(nil, "metadata", "annotations", v1alpha1.InjectedByAnnotation))
		released, err := owned.Difference(ours).ToJSON()
		if err != nil {
			return nil, fmt.Errorf("cannot encode the fields of manager %q: %w", entry.Manager, err)
		}
		return &Borrowed{Index: i, Entry: entry, Released: metav1.NewFieldsV1(string(released))}, nil
	}
	return nil, nil
}
