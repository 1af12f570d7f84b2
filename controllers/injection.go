package controllers

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// version is one generation of one CAInjection.
type version struct {
	uid        types.UID
	generation int64
}

func versionOf(obj *v1alpha1.CAInjection) version { return version{obj.UID, obj.Generation} }

// injection is a compiled CAInjection. It is replaced, never changed.
type injection struct {
	version

	key        client.ObjectKey
	created    time.Time
	suspended  bool
	selector   target.Selector
	policy     ssa.Policy
	selfSigned *v1alpha1.SelfSignedSource
	// reference is set for an annotation.
	reference target.Reference
	// invalid says why the spec cannot work.
	invalid error

	// last is the latest reading of the sources, of any generation.
	last *resolution
}

func compile(obj *v1alpha1.CAInjection, trustedNamespaces []string) *injection {
	tenant := target.Tenant{Namespace: obj.Namespace, Trusted: slices.Contains(trustedNamespaces, obj.Namespace)}
	selector, err := target.NewSelector(tenant, obj.Spec.Targets)
	return &injection{
		version:    versionOf(obj),
		key:        client.ObjectKeyFromObject(obj),
		created:    obj.CreationTimestamp.Time,
		suspended:  obj.Spec.Suspend,
		selector:   selector,
		policy:     ssa.Policy(obj.Spec.FieldOwnership),
		selfSigned: source.SelfSigned(obj.Spec.Sources),
		invalid:    cmp.Or(source.Validate(obj.Spec.Sources), err),
	}
}

// resolved returns the reading of this generation's sources, or nil if there
// is none yet.
func (in *injection) resolved() *resolution {
	if in.last == nil || in.last.version != in.version {
		return nil
	}
	return in.last
}
