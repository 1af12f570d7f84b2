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

// FindPolicies returns the resource of MutatingAdmissionPolicies, or nil if the cluster has
// none, and whether cagraft's that drop orphans are among them. Those may still not work.
func FindPolicies(ctx context.Context, c client.Reader) (served *kube.Resource, installed bool, err error) {
	for _, resource := range kube.AdmissionPolicies {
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
