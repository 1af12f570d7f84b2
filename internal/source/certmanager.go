package source

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// AllowInjection is the annotation by which a Secret lets annotated targets use it.
	AllowInjection  = "cert-manager.io/allow-direct-injection"
	certificateName = "cert-manager.io/certificate-name"

	// certificateTimeout is short, since a broken conversion webhook can stall the read.
	certificateTimeout = 3 * time.Second
)

func (r *reading) certificate(ctx context.Context, e entry) (bundle.Input, error) {
	return r.followCertificate(ctx, e.Certificate.Name)
}

// followCertificate reads the ca.crt of a Certificate's Secret.
func (r *reading) followCertificate(ctx context.Context, name string) (bundle.Input, error) {
	ref := kube.Ref{Resource: kube.Certificate, ObjectKey: client.ObjectKey{Namespace: r.namespace, Name: name}}
	r.watch(ref)
	if err := r.EnsureWatch(ctx, kube.Certificate); errors.Is(err, ErrNoCRD) {
		return bundle.Input{}, failure(v1alpha1.SourceNotFoundReason,
			"%s cannot exist, since the CRD %s is not installed; install cert-manager, or use another source", ref, kube.Certificate.CRD)
	} else if err != nil {
		return bundle.Input{}, readError(ref, err)
	}

	certificate := &unstructured.Unstructured{}
	certificate.SetGroupVersionKind(kube.Certificate.GroupVersionKind)
	brief, cancel := context.WithTimeout(ctx, certificateTimeout)
	defer cancel()
	if _, err := r.get(brief, kube.Certificate, name, certificate); err != nil {
		return bundle.Input{}, err
	}
	secretName, _, _ := unstructured.NestedString(certificate.Object, "spec", "secretName")
	if len(validation.IsDNS1123Subdomain(secretName)) > 0 {
		return bundle.Input{}, failure(v1alpha1.SourceNotFoundReason, "%s has no valid spec.secretName; correct it", ref)
	}

	var secret corev1.Secret
	secretRef, err := r.get(ctx, kube.Secret, secretName, &secret)
	switch {
	case reasonOf(err) == v1alpha1.SourceNotFoundReason:
		return bundle.Input{}, failure(v1alpha1.SourceNotFoundReason, "%s of %s is not issued yet; see 'kubectl describe certificate %s'", secretRef, ref, name)
	case err != nil:
		return bundle.Input{}, err
	case secret.Annotations[certificateName] != name:
		// Without this check, whoever may write a Certificate could point it at any Secret.
		return bundle.Input{}, failure(v1alpha1.InvalidBundleReason,
			"%s was not issued for %s, as its annotation %s shows; give the Certificate a secretName of its own", secretRef, ref, certificateName)
	case len(secret.Data[v1alpha1.DefaultKey]) == 0:
		return bundle.Input{}, failure(v1alpha1.InvalidBundleReason,
			"the issuer of %s gives no ca.crt, which is normal for ACME issuers; use the source 'secret: {name: %s, key: tls.crt}', or a source that has the issuer's CA", ref, secretName)
	}
	return r.pick(secretRef, secret.Data, v1alpha1.DefaultKey)
}

// LoadReference reads what one of cainjector's annotations refers to.
func (l Loader) LoadReference(ctx context.Context, reference target.Reference, now time.Time, watch func(kube.Ref)) (Loaded, error) {
	key, err := reference.Object()
	if err != nil {
		return Loaded{}, &Error{Reason: v1alpha1.InvalidSpecReason, Err: err, Permanent: true}
	}
	r := reading{Loader: l, namespace: key.Namespace, watch: watch, now: now}
	var input bundle.Input
	switch reference.Annotation {
	case target.InjectFromCertificate:
		input, err = r.followCertificate(ctx, key.Name)
	case target.InjectFromSecret:
		input, err = r.sharedSecret(ctx, key.Name)
	default:
		input.Name = "the CA of cagraft's connection to the API server"
		input.Data, err = l.APIServerCA()
		if err != nil {
			err = failure(v1alpha1.SourceNotFoundReason, "cannot read %s: %w", input.Name, err)
		}
	}
	if err != nil {
		return Loaded{}, err
	}
	return r.merge([]bundle.Input{input})
}

// AllowsInjection reports whether annotated targets may use the Secret.
func AllowsInjection(secret client.Object) bool {
	return secret.GetAnnotations()[AllowInjection] == "true"
}

func (r *reading) sharedSecret(ctx context.Context, name string) (bundle.Input, error) {
	var secret corev1.Secret
	ref, err := r.get(ctx, kube.Secret, name, &secret)
	if err != nil {
		return bundle.Input{}, err
	}
	if !AllowsInjection(&secret) {
		return bundle.Input{}, failure(v1alpha1.AccessDeniedReason,
			`%s does not allow injection; give it the annotation %s: "true", in Git if it is deployed from there`, ref, AllowInjection)
	}
	return r.pick(ref, secret.Data, v1alpha1.DefaultKey)
}
