// Package ownership reads managedFields: who claims a slot, who deploys it, and who blocks that deployer's upgrades.
package ownership

import (
	"slices"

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
	// Candidate is set if the deployer cannot be identified, and this entry may be the deployer's.
	Candidate bool
	// Blocks is set if the claim gets that upgrade rejected, or makes the slot stay.
	Blocks bool
	// AwaitsFlux is set if removing the claim does not help until Flux has applied the slot once.
	AwaitsFlux bool
}

// AwaitsFluxRemedy is what to do about a claim that has AwaitsFlux.
const AwaitsFluxRemedy = "Flux has not applied the target since the target was created or restored, and Flux cannot remove fields that it does not own; " +
	"add any annotation to the target in Git, so that Flux applies it once. If Flux no longer deploys the target, remove the kustomize.toolkit.fluxcd.io labels"

// Applied reports whether the entry is that of a server-side apply.
func (c Claim) Applied() bool { return c.Operation == metav1.ManagedFieldsOperationApply }

// Removable reports whether the claim covers a caBundle, or the bare list key
// that remains of one.
func (c Claim) Removable() bool {
	ownsOnlyListKey := c.Key && !c.Other
	return c.Bundle || ownsOnlyListKey
}

// owner is a managedFields entry that has something of one slot.
type owner struct {
	Claim

	entry metav1.ManagedFieldsEntry
	// fields are those inside the slot.
	fields *fieldpath.Set
}

func (p place) owner(entry metav1.ManagedFieldsEntry, owned *fieldpath.Set) owner {
	inside := fieldpath.NewSet()
	for _, root := range p.roots() {
		if owned.Has(root) {
			inside.Insert(root)
		}
		for path := range below(owned, root).All() {
			inside.Insert(slices.Concat(root, path))
		}
	}
	config := p.configPath(entry.APIVersion)
	return owner{entry: entry, fields: inside, Claim: Claim{
		Manager:   entry.Manager,
		Operation: entry.Operation,
		Bundle:    inside.Has(p.bundlePath(config)),
		Key:       p.List != "" && inside.Has(p.keyPath()),
		Other:     !inside.Difference(p.bundleFootprint(config)).Empty(),
	}}
}
