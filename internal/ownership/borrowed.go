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

// BorrowedField is a metadata field that cagraft sets to "" when it applies under a deployer's name. The empty value
// is not stored, but it leaves a claim. By that claim, a later process can tell cagraft's caBundle from a caBundle
// that comes from Git. The deployer's next apply drops both claims.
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

// FindBorrowed returns the borrowed entry of an object whose kind has one slot, or nil if there is none.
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
