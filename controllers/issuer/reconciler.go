// Package issuer writes the Secret of each selfSigned source, which is then read
// like any other source.
package issuer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/results"
	"cagraft.dev/cagraft/internal/events"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
)

// Reconciler owns the state of the serving certificates.
type Reconciler struct {
	Client     client.Client
	Clock      clock.PassiveClock
	Recorder   *events.Recorder
	Injections injection.Reader
	Bundles    results.Bundles
	Watches    results.Watches

	// Issued is told each injection that has a new result.
	Issued func(injection.Key)

	certificates results.Store[injection.Key, results.Certificate]
	rollouts     results.Store[injection.Key, rollout]
	names        results.Store[injection.Key, issuer.SlotNames]
	secrets      source.Index[injection.Key]
}

// Certificates returns what the reconciler publishes.
func (r *Reconciler) Certificates() results.Certificates { return &r.certificates }

// Writers returns the injections that issue into an object.
func (r *Reconciler) Writers(ref source.Ref) []injection.Key { return r.secrets.Readers(ref) }

// Reconcile takes at most one step for the certificate of one injection.
func (r *Reconciler) Reconcile(ctx context.Context, key injection.Key) (reconcile.Result, error) {
	in := r.Injections.Get(key)
	if in == nil || !in.Issues() {
		r.rollouts.Delete(key)
		r.names.Delete(key)
		r.secrets.Set(key)
		if r.certificates.Get(key).Version == (injection.Version{}) {
			return reconcile.Result{}, nil
		}
		r.certificates.Delete(key)
		return results.DropTimer(), nil
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: in.SelfSigned.SecretName}}
	r.secrets.Set(key, source.Ref{Resource: source.Secret, ObjectKey: client.ObjectKeyFromObject(secret)})

	names, next, err := r.issue(ctx, in, secret)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return results.RequeueAt(r.Clock, r.Clock.Now()), nil // another replica was first
	}
	certificate := results.Certificate{Version: in.Version, Names: names, Err: explain(in, err)}
	r.certificates.Set(key, certificate)
	r.Issued(key)
	if certificate.Err != nil && certificate.Err.Unread {
		return reconcile.Result{}, certificate.Err
	}
	return results.RequeueAt(r.Clock, next), nil
}

// issue returns the names of the serving certificate, and when the next step is due.
func (r *Reconciler) issue(ctx context.Context, in *injection.Injection, secret *corev1.Secret) (names []string, next time.Time, err error) {
	now := r.Clock.Now()
	var contents issuer.Contents
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err == nil {
		if contents, err = issuer.Read(secret, in.Key.Name, now); err != nil {
			return nil, time.Time{}, &source.Error{Reason: v1alpha1.ConflictReason, Err: err}
		}
	} else if !apierrors.IsNotFound(err) {
		return nil, time.Time{}, err
	}
	names = contents.Names()
	if err := r.release(ctx, secret); err != nil {
		return names, time.Time{}, err
	}

	want, nameGoes := r.request(in, names, now)
	if len(want.Names) == 0 {
		// Targets that are gone may come back, and their pods still mount the Secret.
		if want.Names = names; len(names) == 0 {
			return nil, time.Time{}, &source.Error{Reason: v1alpha1.TargetNotFoundReason, Err: errors.New(
				"no selected slot calls a URL or a Service of this namespace, so the certificate has no name; create the target, or set selfSigned.dnsNames")}
		}
	}

	step, next, err := contents.Advance(want, r.follow(in, contents.NextCA(), now), now)
	if err != nil || step == issuer.Wait {
		return names, results.Earliest(next, nameGoes), err
	}
	// A stale replica must not issue for a spec that is gone.
	obj, err := in.Fetch(ctx, r.Client)
	if obj == nil {
		return names, time.Time{}, err
	}
	contents.WriteTo(secret, in.Key.Name)
	if err := r.save(ctx, secret); err != nil {
		return names, time.Time{}, err
	}
	event := events.Event{Type: corev1.EventTypeNormal, Reason: v1alpha1.IssuedReason, Message: string(step)}
	if step == issuer.Forced {
		event.Type = corev1.EventTypeWarning
	}
	r.Recorder.Record(ctx, kube.CAInjection, obj, event)
	return contents.Names(), now, nil
}

// request also returns when the name of a slot that has gone is to go too, if ever.
func (r *Reconciler) request(in *injection.Injection, certified []string, now time.Time) (issuer.Request, time.Time) {
	var called []string
	for a := range r.Injections.Assignments(in) {
		called = append(called, a.ServerNames(in.Key.Namespace)...)
	}
	listed := issuer.NewRequest(in.SelfSigned, nil).Names
	certified = slices.DeleteFunc(slices.Clone(certified), func(name string) bool { return slices.Contains(listed, name) })
	names, deadline := r.names.Get(in.Key).Next(called, certified, now)
	r.names.Set(in.Key, names)
	return issuer.NewRequest(in.SelfSigned, slices.Collect(maps.Keys(names))), deadline
}

// save is no apply in any mode. Its version check is what makes replicas agree
// on one key pair.
func (r *Reconciler) save(ctx context.Context, secret *corev1.Secret) error {
	if secret.UID == "" {
		return r.Client.Create(ctx, secret, client.FieldOwner(ssa.FieldManager))
	}
	if err := r.Client.Update(ctx, secret, client.FieldOwner(ssa.FieldManager)); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.release(ctx, secret))
}

// release gives up our claims on a chart's Secret, with which its next upgrade would conflict.
func (r *Reconciler) release(ctx context.Context, secret *corev1.Secret) error {
	ours := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == ssa.FieldManager }
	if !issuer.Shipped(secret) || !slices.ContainsFunc(secret.ManagedFields, ours) {
		return nil
	}
	if secret.ManagedFields = slices.DeleteFunc(secret.ManagedFields, ours); len(secret.ManagedFields) == 0 {
		secret.ManagedFields = []metav1.ManagedFieldsEntry{{}} // an empty list would leave them as they are
	}
	return r.Client.Update(ctx, secret, client.FieldOwner(ssa.FieldManager))
}

func explain(in *injection.Injection, err error) *source.Error {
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
		failed.Err = fmt.Errorf("webhook %q intercepts Secret %s and cannot be called, perhaps for lack of that very certificate; exempt this namespace from it "+
			"by namespaceSelector, or, unless a chart ships it, the Secret by an objectSelector with {key: %s, operator: NotIn, values: [%s]}: %w",
			webhook, in.SelfSigned.SecretName, issuer.ManagedByLabel, issuer.ManagedBy, err)
	}
	return failed
}
