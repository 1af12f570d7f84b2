package target

import (
	"fmt"
	"strings"

	"cagraft.dev/cagraft/internal/ownership"
)

// PlaceholderRemedy says how to keep a caBundle out of the target's manifest.
func (t *Target) PlaceholderRemedy() string {
	if t.Kind.Keyed {
		return "remove the key from the manifest"
	}
	origin := t.Origin()
	switch origin.Kind {
	case ownership.Kustomization:
		return "remove caBundle from the manifest, or patch it out in spec.patches of " + origin.String()
	case ownership.HelmRelease:
		// Helm annotates only what it renders.
		if t.Kind == CRD && t.Annotations[ownership.HelmName] == "" {
			return "a post-renderer cannot patch the crds/ folder of " + origin.String() + "; use the guard, or set crds: Skip and deploy the CRDs with a Kustomization"
		}
		return "patch caBundle out in spec.postRenderers of " + origin.String()
	case ownership.PlainHelm:
		return "remove caBundle from the chart of " + origin.String() + ", or patch it out with a post-renderer"
	}
	return "remove caBundle from the manifest"
}

// SizeRemedy is what to do about a target that has no room for its bundles.
func (k *Kind) SizeRemedy() string {
	if k.Keyed {
		return "shrink the bundle, or give it an object of its own"
	}
	return "shrink the bundle, or split the webhooks over several configurations"
}

// EmptyBundleRemedy is for an APIService that is to turn local or insecure, which its bundle blocks.
const EmptyBundleRemedy = `put caBundle: "" into its spec in Git, beside insecureSkipTLSVerify or in place of service, or install the admission policy`

// KeptByFlux is the flag with which a change by kubectl outlasts a Kustomization's next reconciliation.
const KeptByFlux = "--field-manager=flux-client-side-apply"

// AnnotationRemedy says how to stop a running cainjector from writing the target. A change in Git may
// not be enough, since the apply that would remove the annotation can itself be blocked.
func (t *Target) AnnotationRemedy() string {
	advice, command := t.AnnotationSteps()
	return advice + " with '" + command + "'"
}

// AnnotationSteps is AnnotationRemedy with its command apart.
func (t *Target) AnnotationSteps() (advice, command string) {
	key := t.InjectorAnnotation()
	return "remove the annotation " + key + " from the manifest, and from the live object", t.UnannotateCommand(key)
}

// UnannotateCommand removes an annotation from the live object.
func (t *Target) UnannotateCommand(key string) string {
	return fmt.Sprintf("kubectl annotate %s %s %s-", strings.ToLower(t.Kind.Name), t.Name, key)
}

// clusterAPIInjects is the annotation for which Cluster API writes the caBundle of an ExtensionConfig.
const clusterAPIInjects = "runtime.cluster.x-k8s.io/inject-ca-from-secret"

// RivalWarning is not empty for a target that asks its own controller for a bundle too.
func (t *Target) RivalWarning() string {
	if t.Annotations[clusterAPIInjects] == "" {
		return ""
	}
	return t.Ref().String() + " has the annotation " + clusterAPIInjects + ", so Cluster API removes each retiring CA from the bundle; " +
		"remove the annotation from the manifest, and keep the bundle within Cluster API's limit of 51,200 characters"
}

// NoServerAdvice ends the remedy for a slot whose server is missing.
func (t *Target) NoServerAdvice() string {
	if t.Versions.NeedsConversion() {
		return ". Do not remove the conversion, which stored objects still need"
	}
	return ". If the server is gone for good, remove the webhook or APIService that calls it"
}
