package migration

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/internal/ownership"
)

// inVersion returns managedFields whose entries all name that API version. An entry
// that names a version which is removed later would fail each apply to the object.
// Entries that then differ only in their fields are joined, since the API server would keep only one.
func inVersion(entries []metav1.ManagedFieldsEntry, apiVersion string) []metav1.ManagedFieldsEntry {
	var migrated []metav1.ManagedFieldsEntry
	for _, entry := range entries {
		entry.APIVersion = apiVersion
		twin := slices.IndexFunc(migrated, func(other metav1.ManagedFieldsEntry) bool {
			return other.Manager == entry.Manager && other.Operation == entry.Operation && other.Subresource == entry.Subresource
		})
		if twin < 0 {
			migrated = append(migrated, entry)
			continue
		}
		joined, _ := ownership.Owned(entry).Union(ownership.Owned(migrated[twin])).ToJSON() // both were decoded from JSON
		entry.FieldsV1 = metav1.NewFieldsV1(string(joined))
		migrated[twin] = entry
	}
	return migrated
}
