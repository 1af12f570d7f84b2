package target

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// Other is set if it owns more of the slot than writing a caBundle takes.
	Other bool
	// Deployer is set for the entry whose upgrade would remove the slot.
	Deployer bool
	// Candidate is set for each that may be the deployer, if that cannot be told.
	Candidate bool
	// Blocks is set if the claim gets that upgrade rejected, or makes the slot stay.
	Blocks bool
	// AwaitsFlux is set if removing it frees nothing before Flux has applied the slot.
	AwaitsFlux bool
}

// AwaitsFluxRemedy is what to do about a claim that has AwaitsFlux.
const AwaitsFluxRemedy = "Flux has not applied this CRD since it was created or restored, and cannot remove what it does not own; " +
	"have it apply once, by adding any annotation in Git. If Flux no longer deploys it, remove the kustomize.toolkit.fluxcd.io labels"

// Applied reports whether the entry is that of a server-side apply.
func (c Claim) Applied() bool { return c.Operation == metav1.ManagedFieldsOperationApply }

// Removable reports whether the claim covers a caBundle, or the bare list key
// that remains of one.
func (c Claim) Removable() bool {
	return c.Bundle || c.Key && !c.Other
}

// owner is a managedFields entry that has something of one slot.
type owner struct {
	Claim

	entry metav1.ManagedFieldsEntry
	// fields are those inside the slot.
	fields *fieldpath.Set
}

func (t *Target) readClaims(entries []metav1.ManagedFieldsEntry, object map[string]any) {
	owners := make([][]owner, len(t.Slots))
	for _, entry := range entries {
		t.Managers = append(t.Managers, entry.Manager)
		if len(t.Slots) == 0 {
			continue
		}
		owned := Owned(entry)
		for i, slot := range t.Slots {
			if o := slot.owner(entry, owned); !o.fields.Empty() {
				owners[i] = append(owners[i], o)
			}
		}
	}
	for i := range t.Slots {
		t.judgeClaims(&t.Slots[i], owners[i], object)
	}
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

func (s Slot) owner(entry metav1.ManagedFieldsEntry, owned *fieldpath.Set) owner {
	inside := fieldpath.NewSet()
	for _, root := range s.roots() {
		if owned.Has(root) {
			inside.Insert(root)
		}
		for path := range below(owned, root).All() {
			inside.Insert(slices.Concat(root, path))
		}
	}
	config := s.configPath(entry.APIVersion)
	return owner{entry: entry, fields: inside, Claim: Claim{
		Manager:   entry.Manager,
		Operation: entry.Operation,
		Bundle:    inside.Has(extend(config, BundleField)),
		Key:       s.Kind.List != "" && inside.Has(s.keyPath()),
		Other:     !inside.Difference(s.bundleFootprint(config)).Empty(),
	}}
}

// Footprint returns the fields to remove from a managedFields entry so that it
// no longer claims the slot's caBundle, or with whole, anything inside the slot.
// The deployer is never the one that blocks, though an entry of its name may be.
func (s Slot) Footprint(entry metav1.ManagedFieldsEntry, whole bool) *fieldpath.Set {
	o := s.owner(entry, Owned(entry))
	deployer := slices.ContainsFunc(s.Claims, func(c Claim) bool { return c.Deployer && c.Manager == o.Manager && c.Operation == o.Operation })
	switch {
	case whole && deployer:
		return fieldpath.NewSet()
	case whole, !o.Other:
		return o.fields
	}
	return fieldpath.NewSet(extend(s.configPath(entry.APIVersion), BundleField))
}

// bundleFootprint is all that writing only the caBundle can claim.
func (s Slot) bundleFootprint(config fieldpath.Path) *fieldpath.Set {
	if s.Kind.List == "" {
		return fieldpath.NewSet(extend(config, BundleField))
	}
	return fieldpath.NewSet(s.keyPath(), extend(s.keyPath(), "name"), config, extend(config, BundleField))
}

// roots are the fields that an upgrade drops in order to remove the slot.
func (s Slot) roots() []fieldpath.Path {
	if s.Kind.List != "" {
		return []fieldpath.Path{s.keyPath()}
	}
	var roots []fieldpath.Path
	for _, root := range s.Kind.roots {
		roots = append(roots, extend(nil, root...))
	}
	return roots
}

func (s Slot) keyPath() fieldpath.Path {
	if s.Kind.List == "" {
		return nil
	}
	return fieldpath.MakePathOrDie(s.Kind.List, fieldpath.KeyByFields("name", s.Name))
}

func (s Slot) configPath(apiVersion string) fieldpath.Path {
	if s.beta(apiVersion) {
		return extend(nil, s.Kind.betaConfig...)
	}
	return extend(s.keyPath(), s.Kind.Config...)
}

func (s Slot) beta(apiVersion string) bool {
	return s.Kind.betaConfig != nil && strings.HasSuffix(apiVersion, "/v1beta1")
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
