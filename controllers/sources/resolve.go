package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// Resolve reads an injection's sources once, and publishes nothing. It returns
// nil if the spec has changed.
func (r *Reconciler) Resolve(ctx context.Context, in *state.Injection) (*state.Reading, error) {
	obj, err := in.Fetch(ctx, r.Client)
	if obj == nil {
		return nil, err
	}
	return r.resolve(ctx, in, obj, func(kube.Ref) {}), nil
}

func (r *Reconciler) resolve(ctx context.Context, in *state.Injection, obj *v1alpha1.CAInjection, watch func(kube.Ref)) *state.Reading {
	b := &state.Reading{Version: in.Version, Request: obj.Annotations[meta.ReconcileRequestAnnotation], Stored: digest.Of(obj.Status.Bundle)}
	b.Interval = max(obj.Spec.Interval.Duration, v1alpha1.MinInterval)
	loading, failing := r.State.WatchStates().Unseen(in.Selector)
	slots := r.writableSlots(in, b)
	if in.Sourceless && in.Invalid == nil {
		b.Revision, b.Known = fmt.Sprint(b.Version, b.Request), rotation.SetOf(slots)
		return b
	}

	loaded, err := r.load(ctx, in, obj, watch)
	b.Err, _ = errors.AsType[*source.Error](err)

	now := r.Clock.Now()
	input := rotation.Input{Current: loaded.Bundle, Issued: loaded.Issued, Overlap: obj.Spec.Rotation.GetOverlap(), Slots: slots, Now: now}
	if in.Key.Kind == state.Annotation {
		input.Overlap = r.AnnotationOverlap
	}
	var remembered rotation.State
	if last := r.State.Readings.Get(in.Key); last != nil && last.Version.UID == in.Version.UID {
		remembered, input.Known = last.State, last.Known
	}
	earlier := rotation.Newer(remembered, rotation.Load(obj.Status.Bundle))
	input.KeepWhileInUse = obj.Spec.Rotation.GetKeepWhileInUse()
	input.Use = func(current bundle.Bundle) *rotation.Use {
		evidence := rotation.Evidence{Verifier: verify.Verifier{Stored: loaded.Serving, Now: now}, Servers: r.State.Servers.Get}
		found := evidence.Use(slots, current, earlier.Known(slots))
		found.Unprobed, found.Unread = found.Unprobed || loading, b.Err != nil || failing
		return found
	}
	b.State = earlier.Next(input)
	if !b.State.Bundle().Empty() {
		b.Known = rotation.SetOf(slots)
	}
	if b.State.Refused() {
		b.Err = &source.Error{Reason: v1alpha1.InvalidBundleReason, Err: fmt.Errorf(
			"the sources and a CA that a server may still use take over %d KiB together; list only the CAs that sign the serving certificates", bundle.MaxSize>>10)}
	}
	b.Serving, b.Warnings = loaded.Serving, slices.Concat(loaded.Warnings, b.State.Warnings(now))
	b.Revision = fmt.Sprint(b.Version, b.Request, loaded.Versions, b.State.Identity(), b.State.Unprobed(), b.Unread())
	return b
}

// writableSlots returns those that the injection has won and does not yield. It
// notes the addresses of all that it has won, or that have moved away from it.
func (r *Reconciler) writableSlots(in *state.Injection, b *state.Reading) (slots []rotation.Slot) {
	b.Addresses = sets.New[target.Address]()
	for a := range r.State.Assignments(in) {
		for _, slot := range a.Won {
			b.Addresses.Insert(slot.Address)
			if !ssa.PolicyFor(in.Ownership).MayWrite(slot) {
				continue
			}
			writable := rotation.Slot{Target: a.Target, Slot: slot}
			if former := a.Former[slot.Name]; former.Server() == slot.Server() {
				writable.Former = former.Value()
			}
			slots = append(slots, writable)
		}
		for _, moved := range a.Moved() {
			if in.Selector.Tenant.MayWrite(a.Target, moved) {
				b.Addresses.Insert(moved.Address)
			}
		}
	}
	// Replicas must agree on what gives way to the limits of adoption.
	slices.SortStableFunc(slots, func(a, b rotation.Slot) int { return a.Target.Ref().Compare(b.Target.Ref()) })
	return slots
}

func (r *Reconciler) load(ctx context.Context, in *state.Injection, obj *v1alpha1.CAInjection, watch func(kube.Ref)) (source.Loaded, error) {
	loader := source.Loader{Client: r.Client, APIServerCA: r.APIServerCA, EnsureWatch: r.ensureWatch}
	switch {
	case in.Invalid != nil:
		return source.Loaded{}, &source.Error{Reason: v1alpha1.InvalidSpecReason, Err: in.Invalid, Permanent: true}
	case in.Key.Kind == state.Annotation:
		return loader.LoadReference(ctx, in.Key.Reference(), r.Clock.Now(), watch)
	}
	return loader.Load(ctx, obj, r.Clock.Now(), watch)
}
