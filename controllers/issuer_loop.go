package controllers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
)

// reconcileIssuer writes the Secret of a selfSigned source, which the bundle
// loop then reads like any other.
func (c *controller) reconcileIssuer(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	key := req.NamespacedName
	in := c.roster.get(key)
	if in == nil || in.selfSigned == nil || in.suspended || in.invalid != nil {
		c.issuances.delete(key)
		return reconcile.Result{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	state, _ := c.issuances.get(key)
	state.version = in.version
	next, err := c.issue(ctx, in, &state)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return reconcile.Result{RequeueAfter: minRequeue}, nil // another replica was first
	}
	state.err = issueError(in, err)
	c.issuances.set(key, state)
	c.statuses.addAfter(key, statusDelay)

	switch {
	case state.err != nil && state.err.Unread:
		return reconcile.Result{}, state.err
	case next.IsZero():
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(next.Sub(c.Clock.Now()), minRequeue)}, nil
}

// issue takes at most one step, and returns when the next one is due.
func (c *controller) issue(ctx context.Context, in *injection, state *issuance) (time.Time, error) {
	now := c.Clock.Now()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: in.key.Namespace, Name: in.selfSigned.SecretName}}
	var contents issuer.Contents
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err == nil {
		if contents, err = issuer.Read(secret, in.key.Name, now); err != nil {
			return time.Time{}, &source.Error{Reason: v1alpha1.ConflictReason, Err: err}
		}
	} else if !apierrors.IsNotFound(err) {
		return time.Time{}, err
	}
	state.names = contents.Names()

	want := c.wantedCertificate(in)
	if len(want.Names) == 0 {
		// Targets that are gone may come back, and their pods still mount the Secret.
		if want.Names = contents.Names(); len(want.Names) == 0 {
			return time.Time{}, &source.Error{Reason: v1alpha1.TargetNotFoundReason, Err: errors.New(
				"no selected slot calls a Service of this namespace, so the certificate has no name; create the target, or set selfSigned.dnsNames")}
		}
	}
	c.follow(in, state, contents.NextCA(), now)

	step, next, err := contents.Advance(want, state.progress, now)
	if err != nil || step == issuer.Wait {
		return next, err
	}
	// A stale replica must not issue for a spec that is gone.
	obj, err := c.fetch(ctx, in)
	if obj == nil {
		return time.Time{}, err
	}
	if err := c.saveSecret(ctx, secret, contents, in.key.Name); err != nil {
		return time.Time{}, err
	}
	state.names = contents.Names()
	c.announceIssue(ctx, obj, step)
	return now, nil
}

// saveSecret is no apply in any mode. Its version check is what makes replicas
// agree on one key pair.
func (c *controller) saveSecret(ctx context.Context, secret *corev1.Secret, contents issuer.Contents, owner string) error {
	contents.WriteTo(secret, owner)
	if secret.UID == "" {
		return c.Client.Create(ctx, secret, client.FieldOwner(ssa.FieldManager))
	}
	return c.Client.Update(ctx, secret, client.FieldOwner(ssa.FieldManager))
}

func issueError(in *injection, err error) *source.Error {
	if known, ok := errors.AsType[*source.Error](err); ok || err == nil {
		return known
	}
	failed := &source.Error{Reason: v1alpha1.InjectionFailedReason, Unread: true,
		Err: fmt.Errorf("cannot issue Secret %s: %w", in.selfSigned.SecretName, err)}
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), `resource "secrets"`) {
		failed.Reason = v1alpha1.AccessDeniedReason
		failed.Err = fmt.Errorf("cagraft may not write Secret %s; add config/components/self-signed to its installation: %w", in.selfSigned.SecretName, err)
	}
	return failed
}

func (c *controller) announceIssue(ctx context.Context, obj *v1alpha1.CAInjection, step issuer.Step) {
	eventType := corev1.EventTypeNormal
	if step == issuer.Forced {
		eventType = corev1.EventTypeWarning
	}
	c.outbox.send(ctx, obj, eventType, v1alpha1.IssuedReason, string(step))
}
