// Package selfsigned writes the Secret of each selfSigned source, which is then read like any other source.
package selfsigned

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/deadline"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/state"
)

// serviceInterval is how often to look for the Service while a Secret waits for it.
const serviceInterval = 30 * time.Second

// Reconciler owns the state of the serving certificates.
type Reconciler struct {
	State    *state.State
	Client   client.Client
	Clock    clock.PassiveClock
	Recorder *kube.Recorder
	Workers  int

	queue    queue.Queue[state.Key]
	rollouts state.Map[state.Key, rollout]
	names    state.Map[state.Key, issuer.SlotNames]
	written  state.Map[state.Key, written]
	secrets  state.Index[kube.Ref]
}

// Reconcile takes at most one step for the certificate of one injection.
func (r *Reconciler) Reconcile(ctx context.Context, key state.Key) (reconcile.Result, error) {
	in := r.State.Get(key)
	if in == nil || !in.Issues() {
		r.rollouts.Delete(key)
		r.names.Delete(key)
		r.written.Delete(key)
		r.secrets.Set(key)
		if r.State.Certificates.Get(key).Version == (state.Version{}) {
			return reconcile.Result{}, nil
		}
		r.State.Certificates.Delete(key)
		return queue.DropTimer(), nil
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: in.SelfSigned.SecretName}}
	watched := []kube.Ref{{Resource: kube.Secret, ObjectKey: client.ObjectKeyFromObject(secret)}}
	for _, service := range r.services(in) {
		watched = append(watched, kube.Ref{Resource: kube.Service, ObjectKey: service})
	}
	r.secrets.Set(key, watched...)
	names, next, err := r.issue(ctx, in, secret)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return queue.RequeueAt(r.Clock, r.Clock.Now()), nil // another replica was first
	}
	certificate := state.Certificate{Version: in.Version, Names: names, Err: explain(in, err), Shipped: r.remembered(in), TakenBy: r.written.Get(key).takenBy}
	if secret.UID != "" && err == nil {
		certificate.Shipped = issuer.Describe(secret)
	}
	r.State.Certificates.Set(key, certificate)
	if certificate.Err != nil && certificate.Err.Unread {
		return reconcile.Result{}, certificate.Err
	}
	// When probes are off, Services are not watched, so poll for them.
	if errors.Is(err, errNoName) && len(watched) > 1 {
		next = r.Clock.Now().Add(serviceInterval)
	}
	return queue.RequeueAt(r.Clock, next), nil
}

// issue returns the names of the serving certificate, and when the next step is due.
func (r *Reconciler) issue(ctx context.Context, in *state.Injection, secret *corev1.Secret) (names []string, next time.Time, err error) {
	now := r.Clock.Now()
	var contents issuer.Contents
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err == nil {
		contents, err = issuer.Read(secret, in.Key.Name, in.SelfSigned.Keys, now)
		if err != nil {
			return nil, time.Time{}, &source.Error{Reason: v1alpha1.ConflictReason, Err: err}
		}
	} else if !apierrors.IsNotFound(err) {
		return nil, time.Time{}, err
	}
	names = contents.Names()
	if until := r.yieldsUntil(in, secret, contents, now); !until.IsZero() {
		return names, until, nil
	}
	if err := r.release(ctx, secret); err != nil {
		return names, time.Time{}, err
	}

	want, nameGoes := r.request(in, names, now)
	if secret.UID == "" {
		if err := r.prepare(ctx, in, secret, want); err != nil {
			return nil, time.Time{}, err
		}
	}
	if len(want.Names) == 0 {
		// Targets that are gone may come back, and their pods still mount the Secret.
		want.Names = names
		if len(names) == 0 {
			return nil, time.Time{}, errNoName
		}
	}
	step, next, err := contents.Advance(want, r.follow(in, contents.NextCA(), now), now)
	if err != nil || step == issuer.Wait {
		return names, deadline.Earliest(next, nameGoes), err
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
	r.wrote(in, contents)
	event := kube.Event{Type: corev1.EventTypeNormal, Reason: v1alpha1.IssuedReason, Message: string(step)}
	if step == issuer.Forced {
		event.Type = corev1.EventTypeWarning
	}
	r.Recorder.Record(ctx, kube.CAInjection, obj, event)
	return contents.Names(), now, nil
}

// request returns the certificate to ask for. If a name is only kept for a slot that is gone, it also returns when
// that name is dropped.
func (r *Reconciler) request(in *state.Injection, certified []string, now time.Time) (issuer.Request, time.Time) {
	listed := in.Request(nil).Names
	certified = slices.DeleteFunc(slices.Clone(certified), func(name string) bool { return slices.Contains(listed, name) })
	names, nameGoes := r.names.Get(in.Key).Next(r.called(in), certified, now)
	r.names.Set(in.Key, names)
	return in.Request(slices.Collect(maps.Keys(names))), nameGoes
}

// called returns the names by which the API server calls the injection's own servers.
func (r *Reconciler) called(in *state.Injection) []string {
	var called []string
	for a := range r.State.Assignments(in) {
		called = append(called, a.ServerNames(in.Key.Namespace)...)
	}
	return called
}
