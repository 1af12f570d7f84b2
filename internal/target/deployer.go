package target

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"cagraft.dev/cagraft/internal/ownership"
)

// The labels or annotations by which an object steers kustomize-controller.
const (
	fluxForce     = "kustomize.toolkit.fluxcd.io/force"
	fluxSSA       = "kustomize.toolkit.fluxcd.io/ssa"
	fluxReconcile = "kustomize.toolkit.fluxcd.io/reconcile"
)

func (t *Target) origins() ownership.Origins { return ownership.OriginsOf(t.Labels, t.Annotations) }

// Origin returns the deployer that the labels of Flux and Helm name. If they name several, it takes the one that
// deploys a slot, since the other labels are stale. In doubt it takes the Kustomization.
func (t *Target) Origin() ownership.Origin {
	origins := t.origins()
	if len(origins) == 0 {
		return ownership.Origin{}
	}
	deploys := func(origin ownership.Origin) bool {
		return slices.ContainsFunc(t.Slots, func(s Slot) bool { return s.MayBeDeployer(origin.Manager()) })
	}
	if len(origins) == 1 {
		return origins[0]
	}
	return origins[max(slices.IndexFunc(origins, deploys), 0)]
}

// HelmWipes returns Helm's field manager if Helm deploys the slot by Update, and "" otherwise. An Update leaves no
// trace in managedFields when it empties the caBundle.
func (t *Target) HelmWipes(s Slot) string {
	for _, origin := range t.origins() {
		updates := func(c ownership.Claim) bool { return c.Manager == origin.Manager() && c.Deployer && !c.Applied() }
		if origin.Kind != ownership.Kustomization && slices.ContainsFunc(s.Claims, updates) {
			return origin.Manager()
		}
	}
	return ""
}

// Forced reports whether the target itself asks Flux to recreate it when an
// apply is rejected.
func (t *Target) Forced() bool { return t.says(fluxForce, "enabled") }

// Ignored reports whether a Kustomization never applies the target.
func (t *Target) Ignored() bool {
	return t.says(fluxReconcile, "disabled") || t.says(fluxSSA, "Ignore")
}

// OnlyCreated reports whether a Kustomization applies the manifest only while the target does not exist.
func (t *Target) OnlyCreated() bool { return t.says(fluxSSA, "IfNotPresent") }

func (t *Target) says(key, value string) bool {
	return strings.EqualFold(t.Labels[key], value) || strings.EqualFold(t.Annotations[key], value)
}

// AsForced returns the target as Flux treats it when its manifest is Forced.
func (t *Target) AsForced() *Target {
	forced := *t
	forced.Annotations = labels.Merge(t.Annotations, labels.Set{fluxForce: "enabled"})
	return &forced
}

// BlockedBy reports whether a claim of one of the managers would block an upgrade.
func (t *Target) BlockedBy(managers ...string) bool {
	return slices.ContainsFunc(t.Slots, func(s Slot) bool {
		return slices.ContainsFunc(s.Claims, func(c ownership.Claim) bool { return c.Blocks && slices.Contains(managers, c.Manager) })
	})
}

// Claimed reports whether cagraft still has a claim on the target, under any name.
func (t *Target) Claimed() bool {
	return t.Borrowed != nil || slices.Contains(t.Managers, ownership.FieldManager)
}
