package ownership

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// BeforeFirstApply is the manager to which the API server gives all fields of an
// object without managedFields, when someone applies to it.
const BeforeFirstApply = "before-first-apply"

// FirstApplier returns the one manager whose apply is as old as the entry BeforeFirstApply. Both
// are stamped in one request, in whole seconds. An apply that changed no value
// has no stamp, and does not count.
func FirstApplier(entries []metav1.ManagedFieldsEntry) string {
	i := slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == BeforeFirstApply })
	if i < 0 {
		return ""
	}
	var oldest []metav1.ManagedFieldsEntry
	for _, e := range entries {
		switch {
		case e.Operation != metav1.ManagedFieldsOperationApply || stamp(e).Sub(stamp(entries[i])).Abs() > time.Second:
		case len(oldest) == 0 || stamp(e).Before(stamp(oldest[0])):
			oldest = []metav1.ManagedFieldsEntry{e}
		case stamp(e).Equal(stamp(oldest[0])):
			oldest = append(oldest, e)
		}
	}
	if len(oldest) != 1 {
		return ""
	}
	return oldest[0].Manager
}

func stamp(e metav1.ManagedFieldsEntry) time.Time { return ptr.Deref(e.Time, metav1.Time{}).Time }
