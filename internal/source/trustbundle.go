package source

import (
	"context"
	"errors"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/selector"
)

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
		options.LabelSelector, err = selector.CompileLabels(s.LabelSelector)
	}
	return options, err
}

// trustBundle lists even by name, so that a missing API is told from a missing object.
func (r *reading) trustBundle(ctx context.Context, e entry) (bundle.Input, error) {
	spec := e.ClusterTrustBundle
	ref, input := kube.Ref{Resource: kube.ClusterTrustBundle, ObjectKey: client.ObjectKey{Name: spec.Name}}, bundle.Input{Name: "ClusterTrustBundle " + spec.Name}
	if spec.Name == "" {
		ref.Name, input.Name = AnyName, "the ClusterTrustBundles of signer "+spec.SignerName
	}
	r.watch(ref)

	options, _ := trustBundleOptions(spec) // the spec is valid
	brief, cancel := context.WithTimeout(ctx, trustBundleTimeout)
	defer cancel()
	found := false
	err := kube.Each(brief, r.Client, &certificatesv1.ClusterTrustBundleList{}, func(trust *certificatesv1.ClusterTrustBundle) error {
		found = true
		if len(input.Data) <= bundle.MaxInput {
			input.Data = append(input.Data, trust.Spec.TrustBundle+"\n"...)
			r.versions = append(r.versions, trust.ResourceVersion)
		}
		return nil
	}, &options)
	if apierrors.IsNotFound(err) {
		return input, failure(v1alpha1.SourceNotFoundReason,
			"this cluster does not serve ClusterTrustBundles in %s, which Kubernetes serves from 1.37 on; use another source", certificatesv1.SchemeGroupVersion)
	}
	if err == nil {
		err = r.EnsureWatch(ctx, kube.ClusterTrustBundle)
	}
	switch {
	case err != nil:
		return input, readError(ref, err)
	case !found && spec.Name != "":
		return input, failure(v1alpha1.SourceNotFoundReason, "%s does not exist; create it, or correct the name", input.Name)
	case !found:
		return input, failure(v1alpha1.SourceNotFoundReason, "no ClusterTrustBundle has the signer %s and matches the labelSelector, if any; create such a ClusterTrustBundle, or correct signerName or labelSelector", spec.SignerName)
	}
	return input, nil
}
