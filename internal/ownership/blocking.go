package ownership

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// classify finds a slot's deployer, and the claims that block it. If several managers may be the deployer, it also
// returns how the claims would be classified under each of them.
func (o Object) classify(p place, owners []owner) (claims []Claim, choices map[string][]Claim) {
	if p.Keyed {
		for _, w := range owners {
			w.Deployer = w.Other // it has the label
			claims = append(claims, w.Claim)
		}
		return claims, nil
	}
	defining := filter(owners, p.definedBy)
	appliers := filter(defining, owner.Applied)
	// A Kustomization may still be the deployer while others have overwritten all that defines the slot.
	displaced := filter(owners, func(w owner) bool {
		return w.Manager == KustomizeManager && w.Applied() && w.Other && !p.definedBy(w)
	})
	// A manager that has put its labels on the target may be the deployer, even if it writes by Update.
	labelled := filter(defining, func(w owner) bool { return o.Origins.has(w.Manager) })
	definedByHelm := slices.ContainsFunc(labelled, func(w owner) bool { return w.Manager != KustomizeManager })

	if len(appliers) == 0 && !definedByHelm {
		if o.awaitsFlux() {
			return p.claimsBeforeFlux(owners, len(defining) > 0), nil
		}
		appliers, displaced = displaced, nil
	}
	if len(appliers) == 0 {
		return p.claimsWithoutApplier(owners), nil
	}

	possible := slices.Concat(appliers, displaced)
	for _, w := range labelled {
		if !slices.ContainsFunc(possible, func(other owner) bool { return other.Manager == w.Manager }) {
			possible = append(possible, w)
		}
	}
	if len(possible) == 1 {
		return p.claimsUnder(possible[0], owners, o.Content), nil
	}
	choices = map[string][]Claim{}
	for _, w := range possible {
		choices[w.Manager] = p.claimsUnder(w, owners, o.Content)
	}
	if deployer := o.labelledApplier(appliers); deployer != "" {
		return choices[deployer], choices
	}
	return claimsInDoubt(owners, choices), choices
}

func filter(owners []owner, keep func(owner) bool) []owner {
	return slices.DeleteFunc(slices.Clone(owners), func(w owner) bool { return !keep(w) })
}

// claimsInDoubt takes a claim to block if it does under any of the possible deployers.
func claimsInDoubt(owners []owner, choices map[string][]Claim) []Claim {
	var claims []Claim
	for i, w := range owners {
		for manager, under := range choices {
			isThatDeployer := manager == w.Manager && under[i].Deployer
			w.Candidate = w.Candidate || isThatDeployer
			w.Blocks = w.Blocks || under[i].Blocks
		}
		claims = append(claims, w.Claim)
	}
	return claims
}

// labelledApplier returns the applier that the target's labels name, or "" if the labels may be stale.
func (o Object) labelledApplier(appliers []owner) string {
	labelled := filter(appliers, func(w owner) bool { return o.Origins.has(w.Manager) })
	for _, w := range labelled {
		superseded := slices.ContainsFunc(appliers, func(other owner) bool { return stamp(other.entry).After(stamp(w.entry)) })
		// CRDs often move from a chart to a Kustomization, and keep Helm's labels.
		preferred := len(labelled) == 1 || w.Manager == KustomizeManager
		if preferred && !superseded {
			return w.Manager
		}
	}
	return ""
}

// definedBy reports whether an entry owns a field that every slot must have. A manager that only injects or tunes a
// slot owns no such field.
func (p place) definedBy(o owner) bool {
	config := p.configPath(o.entry.APIVersion)
	return o.fields.Has(extend(config, "url")) || o.fields.Has(extend(config, "service", "name")) || o.fields.Has(extend(config, "service", "namespace")) ||
		slices.ContainsFunc(p.Required, func(path []string) bool { return o.fields.Has(extend(p.keyPath(), path...)) })
}

// awaitsFlux reports whether a target has a Kustomization's labels, and none of its
// writes, as after a restore. Flux applies nothing while it sees no drift.
func (o Object) awaitsFlux() bool {
	written := slices.ContainsFunc(o.Entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == KustomizeManager })
	return o.Origins.has(KustomizeManager) && !written
}

// claimsBeforeFlux classifies the claims on a slot that Flux cannot remove, because Flux owns none of its fields yet.
func (p place) claimsBeforeFlux(owners []owner, defined bool) []Claim {
	var claims []Claim
	if !defined {
		claims = append(claims, Claim{Manager: BeforeFirstApply, Operation: metav1.ManagedFieldsOperationUpdate, Other: true, Blocks: true, AwaitsFlux: true})
	}
	for _, o := range owners {
		o.Blocks, o.AwaitsFlux = p.List == "" || o.Key, o.Other
		claims = append(claims, o.Claim)
	}
	return claims
}

// claimsWithoutApplier classifies the claims on a slot that is deployed by Update. No claim stops an Update. The
// claims of injectors still count as blocking, because they block as soon as the deployer switches to server-side
// apply, as Helm 4 and kubectl can.
func (p place) claimsWithoutApplier(owners []owner) []Claim {
	var claims []Claim
	for _, o := range owners {
		config := p.configPath(o.entry.APIVersion)
		o.Deployer = touches(o.fields, extend(config, "service")) || touches(o.fields, extend(config, "url"))
		ownsBundleOutsideList := o.Bundle && p.List == ""
		keepsSlot := o.Key || ownsBundleOutsideList
		o.Blocks = keepsSlot && !o.Deployer
		claims = append(claims, o.Claim)
	}
	return claims
}

func (p place) claimsUnder(deployer owner, owners []owner, object map[string]any) []Claim {
	var claims []Claim
	for _, o := range owners {
		o.Deployer = o.fields == deployer.fields
		o.Blocks = !o.Deployer && p.outlives(o, deployer, object)
		claims = append(claims, o.Claim)
	}
	return claims
}

// outlives reports whether another entry would keep a value of the slot in place when the deployer's upgrade drops
// the slot. An apply removes a field and everything below it only if the applier owned something there and no other
// entry does.
func (p place) outlives(other, deployer owner, object map[string]any) bool {
	switch {
	case p.List != "":
		return other.Key // fields inside a list entry do not hold it
	case p.beta(other.entry.APIVersion) || p.beta(deployer.entry.APIVersion):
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
	return slices.ContainsFunc(p.Roots, func(root []string) bool {
		value, found, _ := unstructured.NestedFieldNoCopy(object, root...)
		return found && touches(other.fields, extend(nil, root...)) && survives(extend(nil, root...), value)
	})
}
