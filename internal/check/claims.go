package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// reclaimWait is ample for a running cainjector to take its claim back.
const reclaimWait = 2 * time.Second

// blocker is a claim that would keep the deployer from removing a slot.
type blocker struct {
	slot target.Slot
	target.Claim
}

func (r *run) blockers(t *target.Target) []blocker {
	var found []blocker
	for _, slot := range t.Slots {
		for _, claim := range slot.Claims {
			listed := slices.ContainsFunc(found, func(b blocker) bool { return b.slot.Index == slot.Index && b.Manager == claim.Manager })
			if claim.Blocks && !listed && !r.harmless[slotKey{t.Ref(), slot.Name}] {
				found = append(found, blocker{slot, claim})
			}
		}
	}
	return found
}

// settle fixes the blocked targets if asked to, and reports their claims.
func (r *run) settle(ctx context.Context) {
	fixing := r.Fix && !r.DryRun
	fixed := map[*target.Target]bool{}
	if fixing {
		for i, t := range r.blocked {
			r.Progress(fmt.Sprintf("Fixing target %d of %d", i+1, len(r.blocked)))
			if err := r.fix(ctx, t); err != nil {
				r.fail("cannot fix %s: %v", t.Ref(), err)
			} else {
				fixed[t] = true
			}
		}
		if slices.ContainsFunc(r.blocked, func(t *target.Target) bool { return fixed[t] && t.InjectorAnnotation() != "" }) {
			r.Progress("Waiting to see whether an injector takes its claims back")
			time.Sleep(reclaimWait)
		}
	}

	for _, t := range r.blocked {
		var returned []blocker
		if fixed[t] && t.InjectorAnnotation() != "" {
			if latest, err := target.Get(ctx, r.Client, t.Ref()); err == nil {
				returned = r.blockers(latest)
			} else if !apierrors.IsNotFound(err) {
				r.fail("cannot see whether %s stayed fixed: %v", t.Ref(), err)
			}
		}
		dataLoss := t.Kind == target.CRD && r.forced(ctx, t)
		for _, b := range r.blockers(t) {
			back := slices.ContainsFunc(returned, func(other blocker) bool { return other.slot.Name == b.slot.Name && other.Manager == b.Manager })
			state, message := r.outcome(t, b, fixed[t], back)
			f := finding(t, b.slot, state, BlockingClaim, message)
			f.Manager, f.DataLoss = b.Manager, dataLoss && state != Fixed
			if f.DataLoss {
				f.Message = "DATA LOSS: when its conversion webhook is dropped, Flux will recreate this CRD by force and delete its objects; " + message
			}
			r.report.Findings = append(r.report.Findings, f)
		}
	}
}

func (r *run) outcome(t *target.Target, b blocker, fixed, back bool) (State, string) {
	what := "its claim on caBundle"
	if !b.Bundle {
		what = "its leftover claim on the list entry"
	}
	state, message := Blocks, what+" blocks an upgrade that removes this slot; remove it with --fix"
	switch {
	case b.Other:
		return Blocks, "it has applied other fields of this webhook, which --fix leaves; it must give those up itself"
	case back:
		return Blocks, "it took its claim back at once; " + t.AnnotationRemedy() + ", then fix again"
	case fixed:
		state, message = Fixed, "removed "+what
	case r.DryRun:
		state, message = WouldFix, "would remove "+what
	}
	if t.Kind == target.APIService {
		message += ". To turn local or insecure, it also needs the admission policy, or its caBundle removed"
	}
	if t.InjectorAnnotation() != "" {
		message += ". A running cainjector will bring it back: " + t.AnnotationRemedy()
	}
	return state, message
}

// fix takes over from each blocker, in the slots that it blocks and no others.
// With no bundle, it changes no value.
func (r *run) fix(ctx context.Context, t *target.Target) error {
	managers := sets.New[string]()
	for _, b := range r.blockers(t) {
		managers.Insert(b.Manager)
	}
	for _, manager := range sets.List(managers) {
		err := r.Manager.With(v1alpha1.FieldOwnership{TakeOverFrom: []string{manager}}).Sync(ctx, t, ssa.Goal{
			Latest: func(latest *target.Target) *target.Target {
				t = latest
				return t
			},
			Desired: func(t *target.Target) (desired []ssa.Desired) {
				for _, b := range r.blockers(t) {
					if b.Manager == manager {
						desired = append(desired, ssa.Desired{Slot: b.slot})
					}
				}
				return desired
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// forced reports whether Flux would answer a rejected apply by recreating the target.
func (r *run) forced(ctx context.Context, t *target.Target) bool {
	origin := t.Origin()
	if origin.Kind != target.Kustomization || t.Forced() {
		return origin.Kind == target.Kustomization
	}
	force, known := r.forcing[origin]
	if !known {
		k, err := flux.Get(ctx, r.Client, origin.NamespacedName)
		if client.IgnoreNotFound(err) != nil {
			r.note("cannot tell whether %s has force: true: %v", origin, err)
		}
		force = k.Force
		r.forcing[origin] = force
	}
	return force
}
