package source

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/kube"
)

// selfSigned reads the CAs of a Secret that the issuer writes.
func (r *reading) selfSigned(ctx context.Context, e entry) (bundle.Input, error) {
	var secret corev1.Secret
	ref, err := r.get(ctx, kube.Secret, e.SelfSigned.SecretName, &secret)
	if err != nil && reasonOf(err) != v1alpha1.SourceNotFoundReason {
		return bundle.Input{}, err
	}
	var contents issuer.Contents
	if err == nil {
		contents, err = issuer.Read(&secret, r.owner, e.SelfSigned.Keys, r.now)
		if err != nil {
			return bundle.Input{}, &Error{Reason: v1alpha1.ConflictReason, Err: err}
		}
	}
	if len(contents.CAs()) == 0 {
		unissued := failure(v1alpha1.SourceNotFoundReason, "%s is not issued yet", ref)
		unissued.Unissued = true
		return bundle.Input{}, unissued
	}
	r.noteServing(ref, contents.Certificate())
	return bundle.Input{Name: ref.String(), Data: contents.CAs()}, nil
}

// SelfSigned returns the selfSigned source among sources, or nil.
func SelfSigned(sources []v1alpha1.Source) *v1alpha1.SelfSignedSource {
	for _, s := range sources {
		if s.SelfSigned != nil {
			return s.SelfSigned
		}
	}
	return nil
}
