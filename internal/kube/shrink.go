package kube

import (
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/target"
)

// CachedInjection is what the cache keeps of a CAInjection: the spec without inline text, and
// enough of the rest to tell that it has changed.
type CachedInjection struct {
	v1alpha1.CAInjection

	// Request is the value of Flux's reconcile annotation.
	Request      string
	StatusDigest digest.Digest
	// Reported is set if the status has what every status of ours has.
	Reported  bool
	HasBundle bool
}

// shrink keeps what is needed of a watched object.
func shrink(kinds target.Kinds, object any) (any, error) {
	switch o := object.(type) {
	case *unstructured.Unstructured:
		return kinds.From(o)
	case *metav1.PartialObjectMetadata:
		// A Secret's last-applied-configuration annotation repeats its data.
		slim := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, ResourceVersion: o.ResourceVersion}}
		if service := o.Labels[discoveryv1.LabelServiceName]; service != "" {
			slim.Labels = map[string]string{discoveryv1.LabelServiceName: service}
		}
		return slim, nil
	case *v1alpha1.CAInjection:
		spec := o.Spec
		spec.Sources = slices.Clone(spec.Sources)
		for i := range spec.Sources {
			if spec.Sources[i].Inline != "" {
				spec.Sources[i].Inline = "omitted" // sources are read from the API server
			}
		}
		return &CachedInjection{
			CAInjection: v1alpha1.CAInjection{Spec: spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: o.Namespace, Name: o.Name, ResourceVersion: o.ResourceVersion,
				UID: o.UID, Generation: o.Generation, CreationTimestamp: o.CreationTimestamp,
			}},
			Request:      o.Annotations[meta.ReconcileRequestAnnotation],
			StatusDigest: digest.Of(o.Status),
			Reported:     o.Status.ObservedGeneration > 0 && len(o.Status.Conditions) > 0,
			HasBundle:    o.Status.Bundle != nil,
		}, nil
	}
	return object, nil
}
