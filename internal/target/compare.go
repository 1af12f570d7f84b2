package target

import (
	"maps"
	"reflect"
	"slices"

	"cagraft.dev/cagraft/internal/ownership"
)

// SameAs reports whether two versions of a target differ in nothing that a
// decision rests on.
func (t *Target) SameAs(other *Target) bool {
	return t.SameValuesAs(other) && t.SameShapeAs(other) && t.Size == other.Size && t.HasData == other.HasData &&
		t.Unavailable.Since.Equal(other.Unavailable.Since) && t.Unavailable.Reason == other.Unavailable.Reason &&
		t.Marks == other.Marks && t.Overridden == other.Overridden &&
		slices.EqualFunc(t.Slots, other.Slots, func(a, b Slot) bool {
			return reflect.DeepEqual(a.Config, b.Config) && sameClaims(a.Claims, b.Claims) && a.overridden == b.overridden
		})
}

// SameShapeAs reports whether two versions of a target have the same slots for every
// selector, call the same servers, and store the same versions.
func (t *Target) SameShapeAs(other *Target) bool {
	return t.UID == other.UID && t.Skip == other.Skip && t.Versions.Equal(other.Versions) &&
		t.DeletionTimestamp.Equal(other.DeletionTimestamp) &&
		maps.Equal(t.Labels, other.Labels) &&
		maps.Equal(t.Annotations, other.Annotations) &&
		slices.EqualFunc(t.Slots, other.Slots, func(a, b Slot) bool { return a.Name == b.Name && a.Address == b.Address })
}

// SameValuesAs reports whether two versions of a target have the same slots
// with the same bundles.
func (t *Target) SameValuesAs(other *Target) bool {
	return t.UID == other.UID &&
		slices.EqualFunc(t.Slots, other.Slots, func(a, b Slot) bool { return a.Name == b.Name && a.value == b.value })
}

// sameClaims ignores order, since the API server sorts managedFields by time.
func sameClaims(a, b []ownership.Claim) bool {
	within := func(some, all []ownership.Claim) bool {
		return !slices.ContainsFunc(some, func(c ownership.Claim) bool { return !slices.Contains(all, c) })
	}
	return within(a, b) && within(b, a)
}
