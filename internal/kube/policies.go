package kube

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// admissionPolicies are the versions in which a cluster may serve that kind, the newest first.
var admissionPolicies = []*Resource{admissionPolicy("v1"), admissionPolicy("v1beta1")}

func admissionPolicy(version string) *Resource {
	return &Resource{GroupVersionKind: schema.GroupVersionKind{Group: "admissionregistration.k8s.io", Version: version, Kind: "MutatingAdmissionPolicy"}, ClusterScoped: true}
}

// BindingsOf returns the resource that goes with one of policies.
func BindingsOf(policies *Resource) *Resource {
	return &Resource{GroupVersionKind: policies.GroupVersion().WithKind(policies.Kind + "Binding"), ClusterScoped: true}
}

// FindPolicies returns the resource of MutatingAdmissionPolicies, or nil if the cluster has
// none, and whether cagraft's that drop orphans are among them. Those may still not work.
func FindPolicies(ctx context.Context, c client.Reader) (served *Resource, installed bool, err error) {
	for _, resource := range admissionPolicies {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(resource.GroupVersion().WithKind(resource.Kind + "List"))
		err := c.List(ctx, list)
		if apierrors.IsNotFound(err) {
			continue
		}
		// An installation may give the names another prefix, or a suffix.
		ours := func(policy metav1.PartialObjectMetadata) bool { return strings.Contains(policy.Name, "-orphaned-") }
		return resource, slices.ContainsFunc(list.Items, ours), err
	}
	return nil, false, nil
}
