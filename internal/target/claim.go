package target

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Claim is what one managedFields entry owns of a slot.
type Claim struct {
	Manager   string
	Operation metav1.ManagedFieldsOperationType

	// Bundle is set if it owns the caBundle.
	Bundle bool
	// Key is set if it owns the list entry itself, as any Apply to it does.
	Key bool
	// Other is set if it owns further fields of the list entry.
	Other bool
	// Deployer is set if it owns the address that the slot calls.
	Deployer bool
	// Blocks is set if the claim stops the deployer from removing the slot.
	Blocks bool
}

// Removable reports whether the claim covers a caBundle, or the bare list key
// that remains of one.
func (c Claim) Removable() bool {
	return c.Bundle || c.Key && !c.Other
}

func (t *Target) readClaims(entries []metav1.ManagedFieldsEntry) {
	for _, entry := range entries {
		t.Managers = append(t.Managers, entry.Manager)
		if len(t.Slots) == 0 {
			continue
		}
		owned := Owned(entry)
		for i := range t.Slots {
			if claim := t.Slots[i].claim(entry, owned); claim.Bundle || claim.Key || claim.Deployer {
				t.Slots[i].Claims = append(t.Slots[i].Claims, claim)
			}
		}
	}
}

// BeforeFirstApply is the manager to which the API server gives all fields of an
// object without managedFields, when someone applies to it.
const BeforeFirstApply = "before-first-apply"

// firstApplier returns the one manager whose apply is as old as that entry. Both
// are stamped in one request, in whole seconds. An apply that changed no value
// has no stamp, and does not count.
func firstApplier(entries []metav1.ManagedFieldsEntry) string {
	i := slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == BeforeFirstApply })
	if i < 0 {
		return ""
	}
	stamp := func(e metav1.ManagedFieldsEntry) time.Time { return ptr.Deref(e.Time, metav1.Time{}).Time }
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

// Owned returns the fields of a managedFields entry. One that does not decode
// owns nothing, which is how the API server treats it on the next update.
func Owned(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	owned := fieldpath.NewSet()
	if entry.FieldsV1 == nil || owned.FromJSON(entry.FieldsV1.GetRawReader()) != nil {
		return fieldpath.NewSet()
	}
	return owned
}

func (s Slot) claim(entry metav1.ManagedFieldsEntry, owned *fieldpath.Set) Claim {
	config := s.configPath(entry.APIVersion)
	c := Claim{
		Manager:   entry.Manager,
		Operation: entry.Operation,
		Bundle:    owned.Has(extend(config, BundleField)),
		Deployer:  touches(owned, extend(config, "service")) || touches(owned, extend(config, "url")),
	}
	if s.Kind.List == "" {
		c.Blocks = c.Bundle && !c.Deployer
		return c
	}
	// A list entry goes with its last owner, whoever owns fields inside it.
	c.Key = owned.Has(s.keyPath())
	c.Blocks = c.Key && !c.Deployer
	c.Other = touches(owned.Difference(s.footprint(config)), s.keyPath())
	return c
}

// Footprint returns the fields to remove from a managedFields entry so that it
// no longer claims the slot's caBundle. The list key is among them unless the
// entry needs it for other fields.
func (s Slot) Footprint(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	config := s.configPath(entry.APIVersion)
	if s.Kind.List == "" || s.claim(entry, Owned(entry)).Other {
		return fieldpath.NewSet(extend(config, BundleField))
	}
	return s.footprint(config)
}

// footprint is all that writing only the caBundle of a list entry can claim.
func (s Slot) footprint(config fieldpath.Path) *fieldpath.Set {
	return fieldpath.NewSet(s.keyPath(), extend(s.keyPath(), "name"), config, extend(config, BundleField))
}

func (s Slot) keyPath() fieldpath.Path {
	if s.Kind.List == "" {
		return nil
	}
	return fieldpath.MakePathOrDie(s.Kind.List, fieldpath.KeyByFields("name", s.Name))
}

func (s Slot) configPath(apiVersion string) fieldpath.Path {
	if s.Kind.betaConfig != nil && strings.HasSuffix(apiVersion, "/v1beta1") {
		return extend(nil, s.Kind.betaConfig...)
	}
	return extend(s.keyPath(), s.Kind.Config...)
}

func extend(path fieldpath.Path, fields ...string) fieldpath.Path {
	path = slices.Clone(path)
	for _, field := range fields {
		path = append(path, fieldpath.PathElement{FieldName: &field})
	}
	return path
}

// touches reports whether the set has the path, or anything below it.
func touches(set *fieldpath.Set, path fieldpath.Path) bool {
	if set.Has(path) {
		return true
	}
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	return !set.Empty()
}
