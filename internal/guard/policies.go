package guard

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/kube"
)

// Policies is what a cluster has of cagraft's MutatingAdmissionPolicies. Those may still not work.
type Policies struct {
	// Served is their resource, or nil if the cluster has none.
	Served *kube.Resource
	// DropOrphans is set if it has the component admission-policy, and Guard if it has the guard.
	DropOrphans, Guard bool
}

// FindPolicies goes by a part of their names, since an installation may give those another prefix, or a suffix.
func FindPolicies(ctx context.Context, c client.Reader) (Policies, error) {
	for _, resource := range kube.AdmissionPolicies {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(resource.GroupVersion().WithKind(resource.Kind + "List"))
		err := c.List(ctx, list)
		if apierrors.IsNotFound(err) {
			continue
		}
		has := func(part string) bool {
			return slices.ContainsFunc(list.Items, func(policy metav1.PartialObjectMetadata) bool { return strings.Contains(policy.Name, part) })
		}
		return Policies{Served: resource, DropOrphans: has("-orphaned-"), Guard: has("-guard-fill")}, err
	}
	return Policies{}, nil
}
