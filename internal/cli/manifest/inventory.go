package manifest

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/target"
)

// Inventory tells whether the objects exist that targets refer to: in manifests, on a cluster, or in either.
type Inventory struct {
	// Either of these may be nil.
	Manifests *Set
	Client    client.Reader

	onCluster map[kube.Ref]bool
}

// MissingService says that the Service of an address does not exist, if so.
func (v *Inventory) MissingService(ctx context.Context, a target.Address) string {
	if !a.NeedsBundle() || v.has(ctx, kube.Ref{Resource: kube.Service, ObjectKey: a.Service}) {
		return ""
	}
	return fmt.Sprintf("Service %s %s, or correct its name in the slot", a.Service, v.absence())
}

// MissingCertificate says that the Certificate which cainjector's annotation names does not exist, if so.
func (v *Inventory) MissingCertificate(ctx context.Context, t *target.Target) string {
	key, err := t.Reference().Object()
	if t.InjectorAnnotation() != target.InjectFromCertificate || err != nil || v.has(ctx, kube.Ref{Resource: kube.Certificate, ObjectKey: key}) {
		return ""
	}
	return fmt.Sprintf("its annotation names Certificate %s, which %s, or correct the annotation", key, v.absence())
}

func (v *Inventory) absence() string {
	if v.Client == nil {
		return "is not among the manifests; include its manifest"
	}
	return "does not exist; deploy it"
}

// has assumes that an object exists if it cannot be read.
func (v *Inventory) has(ctx context.Context, ref kube.Ref) bool {
	// Helm and kustomize give a manifest its namespace later.
	anywhere := kube.Ref{Resource: ref.Resource, ObjectKey: client.ObjectKey{Name: ref.Name}}
	if v.Manifests != nil && v.Manifests.referable.HasAny(ref, anywhere) {
		return true
	}
	exists, known := v.onCluster[ref]
	if known || v.Client == nil {
		return exists
	}
	if v.onCluster == nil {
		v.onCluster = map[kube.Ref]bool{}
	}
	v.onCluster[ref] = !apierrors.IsNotFound(v.Client.Get(ctx, ref.ObjectKey, ref.Resource.Metadata()))
	return v.onCluster[ref]
}
