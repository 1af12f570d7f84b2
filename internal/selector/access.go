package selector

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// Tenant is the namespace on whose behalf slots are selected.
type Tenant struct {
	Namespace string
	Trusted   bool
}

// MayWrite reports whether the tenant may write a slot. This is the access rule. Without it, anyone with a namespace
// could change what the API server trusts.
func (n Tenant) MayWrite(t *target.Target, s target.Slot) bool {
	inOwnNamespace := t.Kind.Keyed && cmp.Or(t.Namespace, n.Namespace) == n.Namespace
	if n.Trusted || n.Owns(s) || inOwnNamespace {
		return true
	}
	for allowed := range strings.SplitSeq(t.Annotations[v1alpha1.AllowedNamespacesAnnotation], ",") {
		if strings.TrimSpace(allowed) == n.Namespace {
			return true
		}
	}
	return false
}

// Owns reports whether a slot calls a Service of the tenant.
func (n Tenant) Owns(s target.Slot) bool {
	return s.Service.Namespace == n.Namespace && s.NeedsBundle()
}

// AccessRemedy says how to let the tenant write a slot that it may not.
func (n Tenant) AccessRemedy(t *target.Target) string {
	allowed := n.Namespace
	if others := t.Annotations[v1alpha1.AllowedNamespacesAnnotation]; others != "" {
		// The value goes into a command, and so must have nothing but names.
		names := strings.FieldsFunc(others, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		names = slices.DeleteFunc(names, func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 })
		allowed = strings.Join(append(names, n.Namespace), ",")
	}
	name := t.Name
	if t.Kind.Keyed {
		name += " -n " + t.Namespace
	}
	return fmt.Sprintf("put the annotation %[1]s: %[2]s into the target's manifest in Git, or run 'kubectl annotate --overwrite %[3]s %[4]s %[5]s %[1]s=%[2]s', "+
		"or add the namespace to --trusted-namespaces", v1alpha1.AllowedNamespacesAnnotation, allowed, target.KeptByFlux, strings.ToLower(t.Kind.Name), name)
}
