package state

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/selector"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

// +kubebuilder:rbac:roleName=cagraft-sources,groups=cagraft.dev,resources=cainjections,verbs=get;list;watch

// Kind is what an injection was made from.
type Kind string

// The kinds.
const (
	CAInjection Kind = v1alpha1.CAInjectionKind
	// Annotation is one of cainjector's, with its value. It has no status, and
	// loses to every CAInjection that has sources.
	Annotation Kind = "Annotation"
)

// Key names an injection.
type Key struct {
	Kind Kind
	client.ObjectKey
}

// KeyOf returns the key of a CAInjection.
func KeyOf(obj client.Object) Key { return Key{CAInjection, client.ObjectKeyFromObject(obj)} }

// AnnotationKey returns the key of an annotation.
func AnnotationKey(reference target.Reference) Key {
	return Key{Annotation, client.ObjectKey{Name: reference.String()}}
}

// Object returns the namespace and name.
func (k Key) Object() client.ObjectKey { return k.ObjectKey }

// InjectedBy is how a mark names the injection.
func (k Key) InjectedBy() string {
	if k.Kind == Annotation {
		return k.Name
	}
	return k.String()
}

// ParseKey undoes InjectedBy.
func ParseKey(injectedBy string) Key {
	if strings.Contains(injectedBy, "=") {
		return AnnotationKey(target.ParseReference(injectedBy))
	}
	namespace, name, _ := strings.Cut(injectedBy, "/")
	return Key{CAInjection, client.ObjectKey{Namespace: namespace, Name: name}}
}

// Describe names the injection in a sentence.
func (k Key) Describe() string {
	if k.Kind == Annotation {
		return "the annotation " + k.Name
	}
	return "CAInjection " + k.String()
}

// Reference undoes AnnotationKey.
func (k Key) Reference() target.Reference { return target.ParseReference(k.Name) }

// Version is one generation of one CAInjection.
type Version struct {
	UID        types.UID
	Generation int64
}

// VersionOf returns the version of a CAInjection.
func VersionOf(obj client.Object) Version { return Version{obj.GetUID(), obj.GetGeneration()} }

// Injection is a compiled spec. It is replaced, never changed.
type Injection struct {
	Key     Key
	Version Version
	Created time.Time

	Suspended bool
	// Sourceless is set if it has no bundle of its own. It removes claims, and keeps what the slots hold.
	Sourceless bool
	Selector   selector.Selector
	Ownership  v1alpha1.FieldOwnership
	SelfSigned *v1alpha1.SelfSignedSource
	// Invalid says why the spec cannot work.
	Invalid error
}

// Compile makes the injection of a CAInjection.
func Compile(obj *v1alpha1.CAInjection, trustedNamespaces []string) *Injection {
	tenant := selector.Tenant{Namespace: obj.Namespace, Trusted: slices.Contains(trustedNamespaces, obj.Namespace)}
	compiled, err := selector.New(tenant, obj.Spec.Targets)
	compiled.Sources = selector.SourceKeys(obj.Spec.Sources)
	return &Injection{
		Key:        KeyOf(obj),
		Version:    VersionOf(obj),
		Created:    obj.CreationTimestamp.Time,
		Suspended:  obj.Spec.Suspend,
		Sourceless: len(obj.Spec.Sources) == 0,
		Selector:   compiled,
		Ownership:  obj.Spec.FieldOwnership,
		SelfSigned: source.SelfSigned(obj.Spec.Sources),
		Invalid:    cmp.Or(source.Validate(obj.Spec.Sources), err),
	}
}

// FromAnnotation makes the injection of an annotation.
func FromAnnotation(reference target.Reference) *Injection {
	return &Injection{Key: AnnotationKey(reference), Selector: selector.ForReference(reference), Ownership: v1alpha1.DefaultSpec().FieldOwnership}
}

// Fetch reads the CAInjection from the API server. It returns nil if that has
// another version, which the watch is then still to bring. An annotation stands
// for one with the defaults.
func (in *Injection) Fetch(ctx context.Context, c client.Reader) (*v1alpha1.CAInjection, error) {
	if in.Key.Kind == Annotation {
		return &v1alpha1.CAInjection{Spec: v1alpha1.DefaultSpec()}, nil
	}
	obj := &v1alpha1.CAInjection{}
	if err := c.Get(ctx, in.Key.ObjectKey, obj); err != nil || VersionOf(obj) != in.Version {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// Guards reports whether the injection wants its slots kept against other writers.
func (in *Injection) Guards() bool { return !in.Suspended && !in.Yields() }

// Yields reports whether the injection leaves another manager's value alone.
func (in *Injection) Yields() bool { return in.Ownership.OnConflict == v1alpha1.Yield }

// Issues reports whether the injection has a serving certificate to keep up.
func (in *Injection) Issues() bool { return in.SelfSigned != nil && !in.Suspended && in.Invalid == nil }

// Request returns the certificate that it is to issue, for these names beside those of its spec.
// A Service is in it before any slot calls that, so that a move there needs no renewal.
func (in *Injection) Request(called []string) issuer.Request {
	for _, service := range in.Selector.Services() {
		called = append(slices.Clip(called), target.Address{Service: service}.ServerName())
	}
	return issuer.NewRequest(in.SelfSigned, called)
}
