package target

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// The kinds of Origin.
const (
	Kustomization = "Kustomization"
	HelmRelease   = "HelmRelease"
	PlainHelm     = "Helm release"
)

const (
	helmName      = "meta.helm.sh/release-name"
	helmNamespace = "meta.helm.sh/release-namespace"
	fluxForce     = "kustomize.toolkit.fluxcd.io/force"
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

// Origin reads the marks that Flux and Helm leave on what they deploy.
func (t *Target) Origin() Origin {
	for _, o := range []Origin{
		{HelmRelease, named(t.Labels, "helm.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/name")},
		{Kustomization, named(t.Labels, "kustomize.toolkit.fluxcd.io/namespace", "kustomize.toolkit.fluxcd.io/name")},
		{PlainHelm, named(t.Annotations, helmNamespace, helmName)},
	} {
		if o.Namespace != "" && o.Name != "" {
			return o
		}
	}
	return Origin{}
}

func named(marks map[string]string, namespaceKey, nameKey string) types.NamespacedName {
	return types.NamespacedName{Namespace: marks[namespaceKey], Name: marks[nameKey]}
}

// Forced reports whether the target itself asks Flux to recreate it when an
// apply is rejected.
func (t *Target) Forced() bool {
	return strings.EqualFold(t.Labels[fluxForce], "enabled") || strings.EqualFold(t.Annotations[fluxForce], "enabled")
}
