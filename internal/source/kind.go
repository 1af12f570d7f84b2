package source

import (
	"context"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
)

// +kubebuilder:rbac:roleName=cagraft-sources,groups="",resources=configmaps;secrets,verbs=get;list;watch
// +kubebuilder:rbac:roleName=cagraft-sources,groups=cert-manager.io,resources=certificates,verbs=get;list;watch

// Resource is a kind of object that sources are read from.
type Resource struct {
	schema.GroupVersionKind

	// Optional is set if a cluster may lack the kind. It is then watched from when a
	// source first needs it, and not checked at start-up.
	Optional bool
	// CRD is set if the kind exists only while that CRD does.
	CRD           string
	ClusterScoped bool
}

// The resources. Certificates are read as unstructured, which keeps
// cert-manager's module out of cagraft.
var (
	Secret      = &Resource{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Secret")}
	ConfigMap   = &Resource{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap")}
	Certificate = &Resource{
		GroupVersionKind: schema.GroupVersionKind{Group: "cert-manager.io", Version: "v1", Kind: "Certificate"}, Optional: true, CRD: "certificates.cert-manager.io",
	}
	ClusterTrustBundle = &Resource{GroupVersionKind: certificatesv1.SchemeGroupVersion.WithKind("ClusterTrustBundle"), Optional: true, ClusterScoped: true}
)

// kind is one kind of source.
type kind struct {
	// field is its name in an entry of spec.sources.
	field string
	isSet func(v1alpha1.Source) bool
	// resource is what it refers to, if anything.
	resource *Resource
	load     func(*reading, context.Context, entry) (bundle.Input, error)
}

// kinds feeds validation, loading, the watches and the start-up check.
var kinds = []kind{
	{"secret", func(s v1alpha1.Source) bool { return s.Secret != nil }, Secret, (*reading).secret},
	{"configMap", func(s v1alpha1.Source) bool { return s.ConfigMap != nil }, ConfigMap, (*reading).configMap},
	{"certificate", func(s v1alpha1.Source) bool { return s.Certificate != nil }, Certificate, (*reading).certificate},
	{"inline", func(s v1alpha1.Source) bool { return s.Inline != "" }, nil, (*reading).inline},
	{"selfSigned", func(s v1alpha1.Source) bool { return s.SelfSigned != nil }, Secret, (*reading).selfSigned},
	{"clusterTrustBundle", func(s v1alpha1.Source) bool { return s.ClusterTrustBundle != nil }, ClusterTrustBundle, (*reading).trustBundle},
}

// entry is an entry of spec.sources.
type entry struct {
	v1alpha1.Source

	index int
}

// kindsOf returns one kind for a valid source.
func kindsOf(s v1alpha1.Source) []kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return !k.isSet(s) })
}

// Resources returns all that sources are read from.
func Resources() []*Resource {
	var resources []*Resource
	for _, k := range kinds {
		if k.resource != nil && !slices.Contains(resources, k.resource) {
			resources = append(resources, k.resource)
		}
	}
	return resources
}

// anyName in a Ref stands for each object of a cluster-scoped kind.
const anyName = "*"

// Ref names an object that a source is read from.
type Ref struct {
	Resource *Resource
	client.ObjectKey
}

func (r Ref) String() string { return r.Resource.Kind + " " + r.Name }
