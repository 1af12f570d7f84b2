// Package v1alpha1 holds the CAInjection API.
//
// +kubebuilder:object:generate=true
// +groupName=cagraft.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// CAInjectionKind is the kind of a CAInjection.
	CAInjectionKind = "CAInjection"

	// AllowedNamespacesAnnotation lists the namespaces whose CAInjections may
	// write the target that has it, separated by commas.
	AllowedNamespacesAnnotation = "cagraft.dev/allowed-namespaces"
)

// GroupVersion is the group and version of this API.
var GroupVersion = schema.GroupVersion{Group: "cagraft.dev", Version: "v1alpha1"}

// AddToScheme registers the types of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &CAInjection{}, &CAInjectionList{}, &InjectionTable{}, &InjectionTableList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
