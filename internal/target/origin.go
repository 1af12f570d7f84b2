package target

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// The kinds of Origin.
const (
	Kustomization = "Kustomization"
	HelmRelease   = "HelmRelease"
	PlainHelm     = "Helm release"
)

const (
	helmName             = "meta.helm.sh/release-name"
	helmNamespace        = "meta.helm.sh/release-namespace"
	helmResourcePolicy   = "helm.sh/resource-policy"
	helmReleaseName      = "helm.toolkit.fluxcd.io/name"
	helmReleaseNamespace = "helm.toolkit.fluxcd.io/namespace"
	fluxForce            = "kustomize.toolkit.fluxcd.io/force"
)

// Origin is what deploys a target. The zero value is unknown.
type Origin struct {
	Kind string
	types.NamespacedName
}

func (o Origin) String() string {
	if o.Kind == "" {
		return ""
	}
	return o.Kind + " " + o.NamespacedName.String()
}

// The field managers of Flux and Helm.
const (
	KustomizeManager   = "kustomize-controller"
	helmReleaseManager = "helm-controller"
)

// deployers is what leaves marks on the targets that it deploys.
var deployers = []struct {
	kind, manager string
	mark          func(*Target) types.NamespacedName
}{
	{Kustomization, KustomizeManager, func(t *Target) types.NamespacedName {
		return named(t.Labels, "kustomize.toolkit.fluxcd.io/namespace", "kustomize.toolkit.fluxcd.io/name")
	}},
	{HelmRelease, helmReleaseManager, func(t *Target) types.NamespacedName {
		return named(t.Labels, helmReleaseNamespace, helmReleaseName)
	}},
	{PlainHelm, "helm", func(t *Target) types.NamespacedName { return named(t.Annotations, helmNamespace, helmName) }},
}

// origins yields each mark of the target, with the field manager that goes with it.
func (t *Target) origins() iter.Seq2[Origin, string] {
	return func(yield func(Origin, string) bool) {
		for _, d := range deployers {
			if mark := d.mark(t); mark.Namespace != "" && mark.Name != "" && !yield(Origin{d.kind, mark}, d.manager) {
				return
			}
		}
	}
}

func (t *Target) markedBy(manager string) bool {
	for _, marking := range t.origins() {
		if marking == manager {
			return true
		}
	}
	return false
}

// Origin reads the marks of Flux and Helm. Of several it takes that of a slot's
// deployer, since the others are stale, and in doubt the Kustomization.
func (t *Target) Origin() Origin {
	var first Origin
	for origin, manager := range t.origins() {
		if slices.ContainsFunc(t.Slots, func(s Slot) bool { return s.MayBeDeployer(manager) }) {
			return origin
		}
		first = cmp.Or(first, origin)
	}
	return first
}

// MarkedManager returns the field manager of the target's Origin, if it has one.
func (t *Target) MarkedManager() string {
	for origin, manager := range t.origins() {
		if origin == t.Origin() {
			return manager
		}
	}
	return ""
}

// HelmWipes returns the field manager of Helm, if that deploys the slot by Update.
// It then leaves no trace when it empties the caBundle.
func (t *Target) HelmWipes(s Slot) string {
	for origin, manager := range t.origins() {
		if origin.Kind != Kustomization && slices.ContainsFunc(s.Claims, func(c Claim) bool { return c.Manager == manager && c.Deployer && !c.Applied() }) {
			return manager
		}
	}
	return ""
}

func named(marks map[string]string, namespaceKey, nameKey string) types.NamespacedName {
	return types.NamespacedName{Namespace: marks[namespaceKey], Name: marks[nameKey]}
}

// Forced reports whether the target itself asks Flux to recreate it when an
// apply is rejected.
func (t *Target) Forced() bool {
	return strings.EqualFold(t.Labels[fluxForce], "enabled") || strings.EqualFold(t.Annotations[fluxForce], "enabled")
}

// AsForced returns the target as Flux treats it when its manifest is Forced.
func (t *Target) AsForced() *Target {
	forced := *t
	forced.Annotations = labels.Merge(t.Annotations, labels.Set{fluxForce: "enabled"})
	return &forced
}

// HelmReleaseLabels returns those that a HelmRelease puts on all that it deploys.
func (o Origin) HelmReleaseLabels() labels.Set {
	return labels.Set{helmReleaseNamespace: o.Namespace, helmReleaseName: o.Name}
}

// DeletedByUninstall reports whether an object of a HelmRelease goes with its release.
// Helm annotates only what is in templates/, and takes the resource policy from the
// chart, so one that anyone else has set does not count.
func DeletedByUninstall(object metav1.Object) bool {
	annotations := object.GetAnnotations()
	keep := strings.EqualFold(strings.TrimSpace(annotations[helmResourcePolicy]), "keep")
	fromChart := slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == helmReleaseManager && Owned(entry).Has(extend(nil, "metadata", "annotations", helmResourcePolicy))
	})
	kept := keep && fromChart
	return annotations[helmName] != "" && !kept
}
