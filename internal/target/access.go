package target

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// apiServer is a placeholder in many manifests, and nobody's own Service.
var apiServer = types.NamespacedName{Namespace: "default", Name: "kubernetes"}

// Tenant is the namespace on whose behalf slots are selected.
type Tenant struct {
	Namespace string
	Trusted   bool
}

// MayWrite is the access rule. Without it, anyone with a namespace could
// change what the API server trusts.
func (n Tenant) MayWrite(t *Target, s Slot) bool {
	if n.Trusted || s.Service.Namespace == n.Namespace && s.Service != apiServer {
		return true
	}
	for allowed := range strings.SplitSeq(t.Annotations[v1alpha1.AllowedNamespacesAnnotation], ",") {
		if strings.TrimSpace(allowed) == n.Namespace {
			return true
		}
	}
	return false
}

// AccessRemedy says how to let the tenant write a slot that it may not.
func (n Tenant) AccessRemedy() string {
	return "annotate the target with " + v1alpha1.AllowedNamespacesAnnotation + "=" + n.Namespace +
		", or add the namespace to --trusted-namespaces"
}
