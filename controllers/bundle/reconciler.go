// Package bundle reads each injection's sources, and publishes the resolved
// bundle. It writes nothing to the cluster.
package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/jitter"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/results"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/targetcache"
)

// History is the target cache, as far as it tells when values changed.
type History interface {
	results.History
	Sequence() targetcache.Sequence
}

// Reconciler owns the resolved bundles, and knows which objects each was read from.
type Reconciler struct {
	Loader     source.Loader
	Clock      clock.PassiveClock
	Injections injection.Reader
	History    History
	Servers    results.Servers
	Watches    results.Watches
	// AnnotationOverlap is the overlap of what cainjector's annotations ask for.
	AnnotationOverlap time.Duration
	// MarkAs is the name of this installation, if it runs with the guard.
	MarkAs string

	// Resolved is told each sync, with the targets that have to be looked at again.
	Resolved func(injection.Key, []target.Ref)
	// Reprobe asks for a later look at a server that holds a CA back.
	Reprobe func(injection.Key, target.Address)

	bundles results.Store[injection.Key, *results.Bundle]
	reads   source.Index[injection.Key]
}

// Bundles returns what the reconciler publishes.
func (r *Reconciler) Bundles() results.Bundles { return &r.bundles }

// Readers returns the injections whose sources are read from an object.
func (r *Reconciler) Readers(ref source.Ref) []injection.Key { return r.reads.Readers(ref) }

// Reconcile reads the sources of one injection.
func (r *Reconciler) Reconcile(ctx context.Context, key injection.Key) (reconcile.Result, error) {
	in := r.Injections.Get(key)
	if in == nil && r.bundles.Get(key) != nil {
		r.bundles.Delete(key)
		return results.DropTimer(), nil
	}
	if in == nil || in.Suspended {
		r.reads.Set(key)
		r.Resolved(key, nil)
		return reconcile.Result{}, nil
	}

	began, sequence := r.Clock.Now(), r.History.Sequence()
	obj, err := in.Fetch(ctx, r.Loader.Client)
	if obj == nil {
		return reconcile.Result{}, err
	}
	last := r.bundles.Get(key).For(in)
	// A change to an object that is not read yet needs no further sync.
	var reads []source.Ref
	r.reads.Set(key)
	next := r.resolve(ctx, in, obj, func(ref source.Ref) {
		reads = append(reads, ref)
		r.reads.Set(key, slices.Clone(reads)...)
	})
	next.Sequence, next.Changed = sequence, began
	changed := last == nil || last.Revision != next.Revision
	if !changed {
		next.Changed = last.Changed
	}
	r.bundles.Set(key, next)

	var outdated []target.Ref
	for a := range r.Injections.Assignments(in) {
		isNew := func(slot target.Slot) bool { return !last.Adopted(a.Target, slot) && next.Adopted(a.Target, slot) }
		if ref := a.Target.Ref(); len(a.Won) > 0 && (changed || last.Predates(ref, r.History) || slices.ContainsFunc(a.Won, isNew)) {
			outdated = append(outdated, ref)
		}
	}
	r.Resolved(key, outdated)
	held := next.State.HeldBack(r.Clock.Now())
	for address := range next.Addresses {
		if next.State.Refused() || slices.ContainsFunc(held, func(ca bundle.Retired) bool { return slices.Contains(ca.UsedBy, address.HostPort()) }) {
			r.Reprobe(key, address)
		}
	}

	if next.Unread() {
		return reconcile.Result{}, next.Err
	}
	after := jitter.JitteredIntervalDuration(next.Interval)
	// From the reading on, since a certificate's time may have run out during it.
	return results.RequeueAt(r.Clock, r.Clock.Now().Add(after), next.State.Deadline(began)), nil
}

// Resolve reads an injection's sources once, and publishes nothing. It returns
// nil if the spec has changed.
func (r *Reconciler) Resolve(ctx context.Context, in *injection.Injection) (*results.Bundle, error) {
	obj, err := in.Fetch(ctx, r.Loader.Client)
	if obj == nil {
		return nil, err
	}
	return r.resolve(ctx, in, obj, func(source.Ref) {}), nil
}

func (r *Reconciler) resolve(ctx context.Context, in *injection.Injection, obj *v1alpha1.CAInjection, watch func(source.Ref)) *results.Bundle {
	b := &results.Bundle{Version: in.Version, Request: obj.Annotations[meta.ReconcileRequestAnnotation], Stored: digest.Of(obj.Status.Bundle)}
	b.Interval = max(obj.Spec.Interval.Duration, v1alpha1.MinInterval)
	loading, failing := results.Unseen(r.Watches, in.Selector)
	slots := r.writableSlots(in, b)
	if in.Sourceless && in.Invalid == nil {
		b.Revision = fmt.Sprint(b.Version, b.Request)
		return b
	}
	if in.Guards() {
		b.MarkAs = r.MarkAs
	}
	loaded, err := r.load(ctx, in, obj, watch)
	b.Err, _ = errors.AsType[*source.Error](err)

	now := r.Clock.Now()
	input := rotation.Input{Current: loaded.Bundle, Issued: loaded.Issued, Overlap: obj.Spec.Rotation.GetOverlap(), Slots: slots, Now: now}
	if in.Key.Kind == injection.Annotation {
		input.Overlap = r.AnnotationOverlap
	}
	var remembered rotation.State
	if last := r.bundles.Get(in.Key); last != nil && last.Version.UID == in.Version.UID {
		remembered, input.Known = last.State, last.Known
	}
	earlier := rotation.Newer(remembered, rotation.Load(obj.Status.Bundle))
	if obj.Spec.Rotation.GetKeepWhileInUse() {
		input.Use = func(current bundle.Bundle) *bundle.Use {
			found := use(slots, r.Servers, loaded.Serving, current, earlier.Bundle(), now)
			found.Unprobed, found.Unread = found.Unprobed || loading, b.Err != nil || failing
			return found
		}
	}
	if b.State = earlier.Next(input); !b.State.Bundle().Empty() {
		b.Known = rotation.SetOf(slots)
	}
	if b.State.Refused() {
		b.Err = &source.Error{Reason: v1alpha1.InvalidBundleReason, Err: fmt.Errorf(
			"the sources and a CA that a server still uses take over %d KiB together; list only the CAs that sign the serving certificates", bundle.MaxSize>>10)}
	}
	b.Serving, b.Warnings = loaded.Serving, slices.Concat(loaded.Warnings, b.State.Warnings(now))
	b.Revision = fmt.Sprint(b.Version, b.Request, loaded.Versions, b.State.Identity(), b.State.Unprobed(), b.Unread())
	return b
}

// writableSlots returns those that the injection has won and does not yield. It
// notes the addresses of all that it has won.
func (r *Reconciler) writableSlots(in *injection.Injection, b *results.Bundle) (slots []rotation.Slot) {
	b.Addresses = sets.New[target.Address]()
	for a := range r.Injections.Assignments(in) {
		for _, slot := range a.Won {
			if b.Addresses.Insert(slot.Address); ssa.PolicyFor(in.Ownership).MayWrite(slot) {
				slots = append(slots, rotation.Slot{Target: a.Target, Slot: slot})
			}
		}
	}
	// Replicas must agree on what gives way to the limits of adoption.
	slices.SortStableFunc(slots, func(a, b rotation.Slot) int { return a.Target.Ref().Compare(b.Target.Ref()) })
	return slots
}

func (r *Reconciler) load(ctx context.Context, in *injection.Injection, obj *v1alpha1.CAInjection, watch func(source.Ref)) (source.Loaded, error) {
	switch {
	case in.Invalid != nil:
		return source.Loaded{}, &source.Error{Reason: v1alpha1.InvalidSpecReason, Err: in.Invalid, Permanent: true}
	case in.Key.Kind == injection.Annotation:
		return r.Loader.LoadReference(ctx, in.Key.Reference(), r.Clock.Now(), watch)
	}
	return r.Loader.Load(ctx, obj, r.Clock.Now(), watch)
}
