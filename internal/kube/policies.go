package kube

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AdmissionPolicies are the versions in which a cluster may serve that kind, the newest first.
var AdmissionPolicies = []*Resource{admissionPolicy("v1"), admissionPolicy("v1beta1")}

func admissionPolicy(version string) *Resource {
	return &Resource{GroupVersionKind: schema.GroupVersionKind{Group: "admissionregistration.k8s.io", Version: version, Kind: "MutatingAdmissionPolicy"}, ClusterScoped: true}
}

// BindingsOf returns the resource that goes with one of policies.
func BindingsOf(policies *Resource) *Resource {
	return &Resource{GroupVersionKind: policies.GroupVersion().WithKind(policies.Kind + "Binding"), ClusterScoped: true}
}
