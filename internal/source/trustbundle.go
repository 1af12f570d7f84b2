package source

import (
	"context"
	"errors"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
)

// +kubebuilder:rbac:roleName=cagraft-sources,groups=certificates.k8s.io,resources=clustertrustbundles,verbs=list;watch

// trustBundleTimeout leaves the rest of a sync for the other sources.
const trustBundleTimeout = 5 * time.Second

// trustBundleOptions also repeats the CRD's CEL rule.
func trustBundleOptions(s *v1alpha1.ClusterTrustBundleSource) (client.ListOptions, error) {
	switch {
	case (s.Name == "") == (s.SignerName == ""), s.Name != "" && s.LabelSelector != nil:
		return client.ListOptions{}, errors.New("set either name, or signerName with an optional labelSelector")
	case s.Name != "":
		return client.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", s.Name)}, nil
	}
	options := client.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.signerName", s.SignerName), LabelSelector: labels.Everything()}
	var err error
	if s.LabelSelector != nil {
		options.LabelSelector, err = target.CompileLabels(s.LabelSelector)
	}
	return options, err
}

// trustBundle lists even by name, so that a missing API is told from a missing object.
func (r *reading) trustBundle(ctx context.Context, e entry) (bundle.Input, error) {
	spec := e.ClusterTrustBundle
	ref, input := Ref{ClusterTrustBundle, client.ObjectKey{Name: spec.Name}}, bundle.Input{Name: "ClusterTrustBundle " + spec.Name}
	if spec.Name == "" {
		ref.Name, input.Name = anyName, "the ClusterTrustBundles of signer "+spec.SignerName
	}
	r.watch(ref)

	options, _ := trustBundleOptions(spec) // the spec is valid
	pages := pager.ListPager{PageSize: target.PageSize, PageFn: func(ctx context.Context, paging metav1.ListOptions) (runtime.Object, error) {
		page := &certificatesv1.ClusterTrustBundleList{}
		return page, r.Client.List(ctx, page, &options, client.Limit(paging.Limit), client.Continue(paging.Continue))
	}}
	brief, cancel := context.WithTimeout(ctx, trustBundleTimeout)
	defer cancel()
	found := false
	err := pages.EachListItem(brief, metav1.ListOptions{}, func(item runtime.Object) error {
		if trust, ok := item.(*certificatesv1.ClusterTrustBundle); ok && len(input.Data) <= bundle.MaxInput {
			input.Data, found = append(input.Data, trust.Spec.TrustBundle+"\n"...), true
			r.versions = append(r.versions, trust.ResourceVersion)
		}
		return nil
	})
	if apierrors.IsNotFound(err) {
		return input, failure(v1alpha1.SourceNotFoundReason,
			"this cluster does not serve ClusterTrustBundles in %s, as Kubernetes does from 1.37 on; use another source", certificatesv1.SchemeGroupVersion)
	}
	if err == nil {
		err = r.EnsureWatch(ctx, ClusterTrustBundle)
	}
	switch {
	case err != nil:
		return input, readError(ref, err)
	case !found && spec.Name != "":
		return input, failure(v1alpha1.SourceNotFoundReason, "%s does not exist; create it, or correct the name", input.Name)
	case !found:
		return input, failure(v1alpha1.SourceNotFoundReason, "no ClusterTrustBundle has the signer %s, and fits the labelSelector if there is one; create one, or correct those", spec.SignerName)
	}
	return input, nil
}
