package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
)

// issuance is what the issuer loop last made of a selfSigned source.
type issuance struct {
	version

	// names are those of the serving certificate.
	names []string
	err   *source.Error
	// progress is that of nextCA.
	nextCA   string
	progress issuer.Progress
}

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

func (c *controller) wantedCertificate(in *injection) issuer.Request {
	var names []string
	for _, slot := range slotsOf(in, c.selectedBy(in)) {
		if slot.Service.Namespace == in.key.Namespace {
			names = append(names, slot.Service.Name+"."+slot.Service.Namespace+".svc")
		}
	}
	return issuer.NewRequest(in.selfSigned, names)
}

// follow notes how far the injection of the next CA has come.
func (c *controller) follow(in *injection, state *issuance, nextCA string, now time.Time) {
	res := in.resolved()
	writable := res != nil && res.bundle().Has(nextCA) && (res.err == nil || !res.err.Unread)
	if state.nextCA != nextCA || !writable {
		state.nextCA, state.progress = nextCA, issuer.Progress{}
	}
	if !writable {
		return
	}
	state.progress.Began = cmp.Or(state.progress.Began, now)
	if state.progress.Done = cmp.Or(state.progress.Done, now); !c.allTrust(in, nextCA) {
		state.progress.Done = time.Time{}
	}
}

// allTrust reports whether each slot that the injection has won holds the CA.
func (c *controller) allTrust(in *injection, fingerprint string) bool {
	for _, e := range c.selectedBy(in) {
		for _, d := range assign(e.Target, c.roster.bids(e.Target), in.key).plan {
			if held, _ := bundle.Trusted(d.Slot.Value()); !held.Has(fingerprint) {
				return false
			}
		}
	}
	return true
}

// withIssuance adds to a report what Ready needs of the Secret.
func (c *controller) withIssuance(in *injection, r report) report {
	if in.selfSigned == nil || in.invalid != nil {
		return r
	}
	state, _ := c.issuances.get(in.key)
	if state.version == in.version && state.err != nil {
		r.sourceErr = state.err
		return r
	}
	unissued := r.sourceErr != nil && r.sourceErr.Unissued
	if unissued {
		r.sourceErr = nil
	}
	r.issuing = unissued || state.version != in.version || !sets.New(state.names...).HasAll(c.wantedCertificate(in).Names...)
	return r
}
