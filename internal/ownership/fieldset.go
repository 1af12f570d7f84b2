package ownership

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Owned returns the fields of a managedFields entry. One that does not decode
// owns nothing, which is how the API server treats it on the next update.
func Owned(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	owned := fieldpath.NewSet()
	if entry.FieldsV1 == nil || owned.FromJSON(entry.FieldsV1.GetRawReader()) != nil {
		return fieldpath.NewSet()
	}
	return owned
}

func extend(path fieldpath.Path, fields ...string) fieldpath.Path {
	path = slices.Clone(path)
	for _, field := range fields {
		path = append(path, fieldpath.PathElement{FieldName: &field})
	}
	return path
}

// below returns what the set has under a path, relative to it.
func below(set *fieldpath.Set, path fieldpath.Path) *fieldpath.Set {
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	return set
}

// touches reports whether the set has the path, or anything below it.
func touches(set *fieldpath.Set, path fieldpath.Path) bool {
	return set.Has(path) || !below(set, path).Empty()
}
