package selfsigned

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/state"
)

// harmlessClaim is what cagraft keeps when its entry is the only one in managedFields. Without any entry, the API
// server would give all fields to before-first-apply, and the deployer's apply would conflict with that manager.
const harmlessClaim = `{"f:metadata":{"f:annotations":{"f:` + issuer.OwnerAnnotation + `":{}}}}`

// save creates or updates the Secret, and never uses server-side apply. The update's check of the resource version
// makes all replicas agree on one key pair.
func (r *Reconciler) save(ctx context.Context, secret *corev1.Secret) error {
	var err error
	if secret.UID == "" {
		err = r.Client.Create(ctx, secret, client.FieldOwner(ownership.FieldManager))
	} else {
		err = r.Client.Update(ctx, secret, client.FieldOwner(ownership.FieldManager))
	}
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(r.release(ctx, secret))
}

// release gives up cagraft's claims on a Secret that a chart ships, because the chart's next upgrade would conflict with them.
func (r *Reconciler) release(ctx context.Context, secret *corev1.Secret) error {
	ours := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == ownership.FieldManager }
	i := slices.IndexFunc(secret.ManagedFields, ours)
	switch {
	case i < 0 || !issuer.Shipped(secret):
		return nil
	case len(secret.ManagedFields) > 1:
		secret.ManagedFields = slices.Delete(secret.ManagedFields, i, i+1)
	case secret.ManagedFields[i].FieldsV1.GetRawString() == harmlessClaim:
		return nil
	default:
		secret.ManagedFields[i].FieldsV1 = metav1.NewFieldsV1(harmlessClaim)
	}
	return r.Client.Update(ctx, secret, client.FieldOwner(ownership.FieldManager))
}

func explain(in *state.Injection, err error) *source.Error {
	if known, ok := errors.AsType[*source.Error](err); ok || err == nil {
		return known
	}
	failed := &source.Error{Reason: v1alpha1.InjectionFailedReason, Unread: true,
		Err: fmt.Errorf("cannot issue Secret %s: %w", in.SelfSigned.SecretName, err)}
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), `resource "secrets"`) {
		failed.Reason = v1alpha1.AccessDeniedReason
		failed.Err = fmt.Errorf("cagraft may not write Secret %s; add config/components/self-signed to its installation: %w", in.SelfSigned.SecretName, err)
	}
	if webhook := kube.FailedWebhook(err.Error()); webhook != "" {
		failed.Err = fmt.Errorf("webhook %q intercepts Secret %s and cannot be called, perhaps because it needs the certificate in that Secret; exempt this namespace from the webhook "+
			"by namespaceSelector. If no chart ships the Secret, you can instead exempt the Secret by an objectSelector with {key: %s, operator: NotIn, values: [%s]}: %w",
			webhook, in.SelfSigned.SecretName, issuer.ManagedByLabel, issuer.ManagedBy, err)
	}
	return failed
}
