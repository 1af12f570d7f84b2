package ownership

import (
	"maps"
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

// Helm puts these annotations on what it renders from templates/.
const (
	HelmName      = "meta.helm.sh/release-name"
	HelmNamespace = "meta.helm.sh/release-namespace"
)

const (
	helmResourcePolicy   = "helm.sh/resource-policy"
	helmReleaseName      = "helm.toolkit.fluxcd.io/name"
	helmReleaseNamespace = "helm.toolkit.fluxcd.io/namespace"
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
	HelmReleaseManager = "helm-controller"
)

// managers has the field manager of each kind of Origin.
var managers = map[string]string{Kustomization: KustomizeManager, HelmRelease: HelmReleaseManager, PlainHelm: "helm"}

// Manager returns the field manager that writes for it, if it is known.
func (o Origin) Manager() string { return managers[o.Kind] }

// IsFluxOrHelm reports whether a field manager is that of one of the kinds of Origin.
func IsFluxOrHelm(manager string) bool {
	return slices.Contains(slices.Collect(maps.Values(managers)), manager)
}

// ForcesConflicts reports whether a deployer takes fields from other managers, which Helm and kubectl do only if told to.
func ForcesConflicts(manager string) bool {
	return manager != managers[PlainHelm] && manager != "kubectl"
}

// Origins lists the deployers that the Flux and Helm labels and annotations of one target name.
type Origins []Origin

// OriginsOf puts a Kustomization first, and Helm last.
func OriginsOf(labels, annotations map[string]string) Origins {
	var origins Origins
	add := func(kind, namespace, name string) {
		if namespace != "" && name != "" {
			origins = append(origins, Origin{kind, types.NamespacedName{Namespace: namespace, Name: name}})
		}
	}
	add(Kustomization, labels["kustomize.toolkit.fluxcd.io/namespace"], labels["kustomize.toolkit.fluxcd.io/name"])
	add(HelmRelease, labels[helmReleaseNamespace], labels[helmReleaseName])
	add(PlainHelm, annotations[HelmNamespace], annotations[HelmName])
	return origins
}

func (origins Origins) has(manager string) bool {
	return slices.ContainsFunc(origins, func(o Origin) bool { return o.Manager() == manager })
}

// HelmReleaseLabels returns the labels that a HelmRelease puts on every object that it deploys.
func (o Origin) HelmReleaseLabels() labels.Set {
	return labels.Set{helmReleaseNamespace: o.Namespace, helmReleaseName: o.Name}
}

// DeletedByUninstall reports whether uninstalling a HelmRelease deletes the object. Helm annotates only the objects
// in templates/. It reads the resource policy from the chart, so a policy that anyone else has set on the object does
// not count.
func DeletedByUninstall(object metav1.Object) bool {
	annotations := object.GetAnnotations()
	keep := strings.EqualFold(strings.TrimSpace(annotations[helmResourcePolicy]), "keep")
	fromChart := slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == HelmReleaseManager && Owned(entry).Has(extend(nil, "metadata", "annotations", helmResourcePolicy))
	})
	kept := keep && fromChart
	return annotations[HelmName] != "" && !kept
}
