package target

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"cagraft.dev/cagraft/internal/text"
)

// The annotations that make cert-manager's cainjector write a target.
const (
	InjectFromCertificate = "cert-manager.io/inject-ca-from"
	InjectFromSecret      = "cert-manager.io/inject-ca-from-secret" //nolint:gosec // a name
	InjectFromAPIServer   = "cert-manager.io/inject-apiserver-ca"
)

// InjectorAnnotations are in the order in which cainjector looks for them.
var InjectorAnnotations = []string{InjectFromSecret, InjectFromCertificate, InjectFromAPIServer}

// Reference is one of those annotations with its value. The zero value is none.
type Reference struct {
	Annotation, Value string
}

func (r Reference) String() string { return r.Annotation + "=" + r.Value }

// ParseReference undoes String.
func ParseReference(s string) Reference {
	annotation, value, _ := strings.Cut(s, "=")
	return Reference{annotation, value}
}

// Reference returns the annotation that cainjector acts on.
func (t *Target) Reference() Reference {
	for _, key := range InjectorAnnotations {
		value, present := t.Annotations[key]
		disabled := key == InjectFromAPIServer && value != "true"
		if present && !disabled {
			return Reference{key, value}
		}
	}
	return Reference{}
}

// InjectorAnnotation returns the key of that annotation, if there is one.
func (t *Target) InjectorAnnotation() string { return t.Reference().Annotation }

// Object returns the Secret or Certificate. It is zero for the API server's CA.
func (r Reference) Object() (types.NamespacedName, error) {
	if r.Annotation == InjectFromAPIServer {
		return types.NamespacedName{}, nil
	}
	namespace, name, _ := strings.Cut(r.Value, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return types.NamespacedName{}, fmt.Errorf("the annotation %s is %q; set it to namespace/name", r.Annotation, text.Line(r.Value, 100))
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}
