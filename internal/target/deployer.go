package target

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// judgeClaims finds the slot's deployer, and the claims that block it.
func (t *Target) judgeClaims(s *Slot, owners []owner, object map[string]any) {
	defining := slices.DeleteFunc(slices.Clone(owners), func(o owner) bool { return !s.definedBy(o) })
	appliers := slices.DeleteFunc(slices.Clone(defining), func(o owner) bool { return !o.Applied() })
	// A Kustomization may still be the deployer while others have overwritten all that defines the slot.
	displaced := slices.DeleteFunc(slices.Clone(owners), func(o owner) bool {
		return o.Manager != KustomizeManager || !o.Applied() || !o.Other || s.definedBy(o)
	})
	if len(appliers) == 0 && !slices.ContainsFunc(defining, func(o owner) bool { return t.markedBy(o.Manager) && o.Manager != KustomizeManager }) {
		if t.awaitsFlux() {
			s.Claims = claimsBeforeFlux(owners, len(defining) > 0)
			return
		}
		appliers, displaced = displaced, nil
	}
	if len(appliers) == 0 {
		s.Claims = s.claimsWithoutApplier(owners)
		return
	}

	// One that has a mark and writes by Update may be the deployer too.
	possible := slices.Concat(appliers, displaced)
	for _, o := range defining {
		if t.markedBy(o.Manager) && !slices.ContainsFunc(possible, func(other owner) bool { return other.Manager == o.Manager }) {
			possible = append(possible, o)
		}
	}
	if len(possible) == 1 {
		s.Claims = s.claimsUnder(possible[0], owners, object)
		return
	}
	s.choices = map[string][]Claim{}
	for _, o := range possible {
		s.choices[o.Manager] = s.claimsUnder(o, owners, object)
	}
	if deployer := t.markedApplier(appliers); deployer != "" {
		s.Claims = s.choices[deployer]
		return
	}
	for i, o := range owners {
		for manager, claims := range s.choices {
			o.Candidate = o.Candidate || manager == o.Manager && claims[i].Deployer
			o.Blocks = o.Blocks || claims[i].Blocks
		}
		s.Claims = append(s.Claims, o.Claim)
	}
}

// markedApplier returns the one whose mark is not stale, if that can be told.
func (t *Target) markedApplier(appliers []owner) string {
	marked := slices.DeleteFunc(slices.Clone(appliers), func(o owner) bool { return !t.markedBy(o.Manager) })
	for _, o := range marked {
		superseded := slices.ContainsFunc(appliers, func(other owner) bool { return stamp(other.entry).After(stamp(o.entry)) })
		// CRDs often move from a chart to a Kustomization, and keep Helm's marks.
		if !superseded && (len(marked) == 1 || o.Manager == KustomizeManager) {
			return o.Manager
		}
	}
	return ""
}

// definedBy reports whether an entry has a field that no slot can be without.
// Whoever only injects or tunes a slot has none.
func (s Slot) definedBy(o owner) bool {
	config := s.configPath(o.entry.APIVersion)
	return o.fields.Has(extend(config, "url")) || o.fields.Has(extend(config, "service", "name")) || o.fields.Has(extend(config, "service", "namespace")) ||
		slices.ContainsFunc(s.Kind.required, func(path []string) bool { return o.fields.Has(extend(s.keyPath(), path...)) })
}

// awaitsFlux reports whether a CRD has a Kustomization's marks, and none of its
// writes, as after a restore. Flux applies nothing while it sees no drift.
func (t *Target) awaitsFlux() bool {
	return t.Kind == CRD && t.markedBy(KustomizeManager) && !slices.Contains(t.Managers, KustomizeManager)
}

// claimsBeforeFlux is for a slot that Flux cannot remove, since it owns nothing of it.
func claimsBeforeFlux(owners []owner, defined bool) []Claim {
	var claims []Claim
	if !defined {
		claims = append(claims, Claim{Manager: BeforeFirstApply, Operation: metav1.ManagedFieldsOperationUpdate, Other: true, Blocks: true, AwaitsFlux: true})
	}
	for _, o := range owners {
		o.Blocks, o.AwaitsFlux = true, o.Other
		claims = append(claims, o.Claim)
	}
	return claims
}

// claimsWithoutApplier is for a slot that is deployed by Update, which no claim
// stops. Those of injectors count all the same: they block from the day on which
// the deployer turns to server-side apply, as Helm 4 and kubectl do.
func (s Slot) claimsWithoutApplier(owners []owner) []Claim {
	var claims []Claim
	for _, o := range owners {
		config := s.configPath(o.entry.APIVersion)
		o.Deployer = touches(o.fields, extend(config, "service")) || touches(o.fields, extend(config, "url"))
		o.Blocks = !o.Deployer && (o.Key || o.Bundle && s.Kind.List == "")
		claims = append(claims, o.Claim)
	}
	return claims
}

func (s Slot) claimsUnder(deployer owner, owners []owner, object map[string]any) []Claim {
	var claims []Claim
	for _, o := range owners {
		o.Deployer = o.fields == deployer.fields
		o.Blocks = !o.Deployer && s.outlives(o, deployer, object)
		claims = append(claims, o.Claim)
	}
	return claims
}

// outlives reports whether a value of the slot would outlive the deployer's
// upgrade because of another entry. An apply removes, with all below it, each
// field in which the applier had something and no other entry has anything.
func (s Slot) outlives(other, deployer owner, object map[string]any) bool {
	switch {
	case s.Kind.List != "":
		return other.Key // fields inside a list entry do not hold it
	case s.beta(other.entry.APIVersion) || s.beta(deployer.entry.APIVersion):
		return true // its paths are not those of the object
	}
	var survives func(path fieldpath.Path, value any) bool
	survives = func(path fieldpath.Path, value any) bool {
		if touches(deployer.fields, path) && !touches(other.fields, path) {
			return false
		}
		fields, isMap := value.(map[string]any)
		for name, child := range fields {
			if survives(extend(path, name), child) {
				return true
			}
		}
		return !isMap
	}
	return slices.ContainsFunc(s.Kind.roots, func(root []string) bool {
		value, found, _ := unstructured.NestedFieldNoCopy(object, root...)
		return found && touches(other.fields, extend(nil, root...)) && survives(extend(nil, root...), value)
	})
}

// Deployer returns the claim of the slot's deployer. It is zero if there is none, or if that cannot be told.
func (s Slot) Deployer() Claim {
	if i := slices.IndexFunc(s.Claims, func(c Claim) bool { return c.Deployer }); i >= 0 {
		return s.Claims[i]
	}
	return Claim{}
}

// Candidates returns the managers of which one is the deployer, if it cannot be told which.
func (s Slot) Candidates() []string {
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
func (s Slot) MayBeDeployer(manager string) bool {
	return slices.ContainsFunc(s.Claims, func(c Claim) bool { return c.Manager == manager && (c.Deployer || c.Candidate) })
}

// DeployedBy returns the slot as it is if that manager is its deployer. One that
// cannot be changes nothing.
func (s Slot) DeployedBy(manager string) Slot {
	if claims, possible := s.choices[manager]; possible {
		s.Claims = claims
	}
	return s
}

// BlockedBy reports whether a claim of one of the managers would block an upgrade.
func (t *Target) BlockedBy(managers ...string) bool {
	return slices.ContainsFunc(t.Slots, func(s Slot) bool {
		return slices.ContainsFunc(s.Claims, func(c Claim) bool { return c.Blocks && slices.Contains(managers, c.Manager) })
	})
}
