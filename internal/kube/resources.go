package kube

import (
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// +kubebuilder:rbac:roleName=cagraft-sources,groups="",resources=configmaps;secrets;services,verbs=get;list;watch
// +kubebuilder:rbac:roleName=cagraft-sources,groups=cert-manager.io,resources=certificates,verbs=get;list;watch
// +kubebuilder:rbac:roleName=cagraft-sources,groups=certificates.k8s.io,resources=clustertrustbundles,verbs=list;watch
// +kubebuilder:rbac:roleName=cagraft-sources,groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch

// Resource is a kind of object that is watched by its metadata, and read when it has changed.
type Resource struct {
	schema.GroupVersionKind
	// CRD is set if the kind exists only while that CRD does.
	CRD           string
	ClusterScoped bool
}

// The resources. Certificates are read as unstructured, which keeps
// cert-manager's module out of cagraft.
var (
	Secret        = &Resource{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Secret")}
	ConfigMap     = &Resource{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap")}
	Service       = &Resource{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Service")}
	EndpointSlice = &Resource{GroupVersionKind: discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice")}
	Certificate   = &Resource{
		GroupVersionKind: schema.GroupVersionKind{Group: "cert-manager.io", Version: "v1", Kind: "Certificate"}, CRD: "certificates.cert-manager.io",
	}
	InjectionTable     = &Resource{GroupVersionKind: v1alpha1.GroupVersion.WithKind(v1alpha1.InjectionTableKind), ClusterScoped: true}
	ClusterTrustBundle = &Resource{GroupVersionKind: certificatesv1.SchemeGroupVersion.WithKind("ClusterTrustBundle"), ClusterScoped: true}
)

// The resources, by when they are watched.
var (
	// SourceResources always are.
	SourceResources = []*Resource{Secret, ConfigMap}
	// OptionalResources may be absent from a cluster, and are watched from when a source first needs them.
	OptionalResources = []*Resource{Certificate, ClusterTrustBundle}
	// ServerResources are unless probes are off.
	ServerResources = []*Resource{Service, EndpointSlice}
)

// Metadata returns an empty object of the kind.
func (r *Resource) Metadata() *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(r.GroupVersionKind)
	return object
}

// Ref names an object of a Resource.
type Ref struct {
	Resource *Resource
	client.ObjectKey
}

func (r Ref) String() string { return r.Resource.Kind + " " + r.Name }
