package ownership

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Owners is who claims one slot.
type Owners struct {
	Claims []Claim

	place place
	// choices has the claims under each manager that may be the deployer, if there are several.
	choices map[string][]Claim
}

// Object is what the rules need to know of a whole target.
type Object struct {
	Layout  *Layout
	Content map[string]any
	Origins Origins
	Entries []metav1.ManagedFieldsEntry
}

// Owners returns the owners of each named slot.
func (o Object) Owners(names []string) []Owners {
	if len(names) == 0 {
		return nil // most CRDs have no slot, and need no entry parsed
	}
	owners := make([][]owner, len(names))
	for _, entry := range o.Entries {
		owned := Owned(entry)
		for i, name := range names {
			if found := (place{o.Layout, name}).owner(entry, owned); !found.fields.Empty() {
				owners[i] = append(owners[i], found)
			}
		}
	}
	all := make([]Owners, len(names))
	for i, name := range names {
		all[i].place = place{o.Layout, name}
		all[i].Claims, all[i].choices = o.classify(all[i].place, owners[i])
	}
	return all
}

// Deployer returns the claim of the slot's deployer. It is zero if there is none, or if that cannot be told.
func (s Owners) Deployer() Claim {
	if i := slices.IndexFunc(s.Claims, func(c Claim) bool { return c.Deployer }); i >= 0 {
		return s.Claims[i]
	}
	return Claim{}
}

// Candidates returns the managers of which one is the deployer, if it cannot be told which.
func (s Owners) Candidates() []string {
	var managers []string
	for _, c := range s.Claims {
		if c.Candidate {
			managers = append(managers, c.Manager)
		}
	}
	slices.Sort(managers)
	return managers
}

// MayBeDeployer reports whether any entry of that manager is, or may be, the deployer's.
func (s Owners) MayBeDeployer(manager string) bool {
	return slices.ContainsFunc(s.Claims, func(c Claim) bool {
		mayDeploy := c.Deployer || c.Candidate
		return mayDeploy && c.Manager == manager
	})
}

// Claimants returns the managers that own the caBundle.
func (s Owners) Claimants() []string {
	var managers []string
	for _, c := range s.Claims {
		if c.Bundle {
			managers = append(managers, c.Manager)
		}
	}
	return managers
}

// Deployed reports whether the deployer owns the caBundle, which is then in its manifest.
func (s Owners) Deployed() bool { return slices.ContainsFunc(s.Claimants(), s.MayBeDeployer) }

// DeployedBy returns the owners as they would be if that manager were the deployer. It returns them unchanged if the
// manager cannot be the deployer.
func (s Owners) DeployedBy(manager string) Owners {
	if claims, possible := s.choices[manager]; possible {
		s.Claims = claims
	}
	return s
}

// Footprint returns the fields to remove from a managedFields entry so that it no longer claims the slot's caBundle.
// With whole, it returns all of the entry's fields inside the slot, but none for the deployer's own entry, which
// never blocks. Another entry with the deployer's name can block.
func (s Owners) Footprint(entry metav1.ManagedFieldsEntry, whole bool) *fieldpath.Set {
	o := s.place.owner(entry, Owned(entry))
	deployer := slices.ContainsFunc(s.Claims, func(c Claim) bool { return c.Deployer && c.Manager == o.Manager && c.Operation == o.Operation })
	switch {
	case whole && deployer:
		return fieldpath.NewSet()
	case whole, !o.Other:
		return o.fields
	}
	return fieldpath.NewSet(s.place.bundlePath(s.place.configPath(entry.APIVersion)))
}
