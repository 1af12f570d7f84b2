package issuer

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
)

// Shipped reports whether someone else has created or applied the Secret, and may deploy it again.
func Shipped(secret *corev1.Secret) bool {
	applied := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply
	}
	return secret.Labels[ManagedByLabel] != ManagedBy || slices.ContainsFunc(secret.ManagedFields, applied)
}

// Describe returns the type and metadata with which to recreate a shipped Secret so that its deployer still
// recognises it. It returns nil for any other Secret. It keeps only Helm's annotations, since other annotations may
// repeat the Secret's data.
func Describe(secret *corev1.Secret) *v1alpha1.ShippedSecret {
	if !Shipped(secret) {
		return nil
	}
	shipped := &v1alpha1.ShippedSecret{Name: secret.Name, Type: string(secret.Type), Labels: map[string]v1alpha1.LabelValue{}, Annotations: map[string]v1alpha1.LabelValue{}}
	for _, key := range slices.Sorted(maps.Keys(secret.Labels)) {
		ours := key == ManagedByLabel && secret.Labels[key] == ManagedBy
		if !ours && len(shipped.Labels) < v1alpha1.MaxSecretLabels {
			shipped.Labels[key] = v1alpha1.LabelValue(secret.Labels[key])
		}
	}
	for _, key := range []string{ownership.HelmName, ownership.HelmNamespace} {
		if value := secret.Annotations[key]; value != "" && len(value) <= validation.DNS1123LabelMaxLength {
			shipped.Annotations[key] = v1alpha1.LabelValue(value)
		}
	}
	return shipped
}

// Prepare sets the type and metadata of a Secret that is about to be created. They are taken from shipped, unless that is nil.
func Prepare(secret *corev1.Secret, shipped *v1alpha1.ShippedSecret, keys Keys) {
	if shipped != nil {
		secret.Type = corev1.SecretType(shipped.Type)
		for key, value := range shipped.Annotations {
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, key, string(value))
		}
		for key, value := range shipped.Labels {
			metav1.SetMetaDataLabel(&secret.ObjectMeta, key, string(value))
		}
		return
	}
	metav1.SetMetaDataLabel(&secret.ObjectMeta, ManagedByLabel, ManagedBy)
	secret.Type = corev1.SecretTypeOpaque
	if keys[0] == defaultKeys[0] && keys[1] == defaultKeys[1] {
		secret.Type = corev1.SecretTypeTLS
	}
}
