// Package lockout repairs a webhook that intercepts Leases and fails closed. Normally only the leader writes bundles,
// but no replica can take the Lease until that webhook has its bundle.
package lockout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/slot"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// Reconciler has no state, and runs on every replica. That is as safe as
// running without leader election.
type Reconciler struct {
	State    *state.State
	Manager  *ssa.Manager
	Recorder *kube.Recorder
	// Resolve reads an injection's sources. It returns nil if the spec has changed.
	Resolve func(context.Context, *state.Injection) (*state.Reading, error)

	queue queue.Queue[string]
}

// Reconcile repairs every webhook of that name, because the API server's error gives only the name. It does not
// retry, since the next refused write to the Lease enqueues the name again.
func (r *Reconciler) Reconcile(ctx context.Context, webhook string) (reconcile.Result, error) {
	var errs []error
	for _, t := range r.State.Targets() {
		_, found := t.Slot(webhook)
		if found && t.Kind.List != "" {
			errs = append(errs, r.repair(ctx, t.Ref(), webhook))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return reconcile.Result{}, reconcile.TerminalError(err)
	}
	return reconcile.Result{}, nil
}

// suppliesBundle reports whether the winner of a slot, which may be nil, has sources and may write them.
func suppliesBundle(winner *state.Injection) bool {
	return winner != nil && !winner.Suspended && !winner.Sourceless
}

// planFor returns the plan for one webhook of a target. The other webhooks are left to the leader.
func planFor(self state.Installation, view state.View, webhook string, reading *state.Reading) ssa.Plan {
	in := view.Winners[webhook]
	a := in.Assign(view)
	a.Won = slices.DeleteFunc(a.Won, func(s target.Slot) bool { return s.Name != webhook })
	return slot.Decide(self, in, reading, a, state.NoHold)
}

func (r *Reconciler) repair(ctx context.Context, ref target.Ref, webhook string) error {
	view := r.State.View(ref)
	t, in := view.Target, view.Winners[webhook]
	if !suppliesBundle(in) {
		return nil
	}
	bundle, err := r.Resolve(ctx, in)
	if bundle == nil {
		return err
	}
	if bundle.State.Bundle().Empty() {
		return fmt.Errorf("there is no bundle for %s: %w", ref, bundle.Err)
	}

	plan := planFor(r.State.Installation, view, webhook, bundle)
	if !plan.Writes() && !t.Claimed() {
		return nil
	}
	// Take only one step. A second step would act on a newer version of the target, and would need a newer reading of the sources.
	_, taken, err := r.Manager.Begin().Step(ctx, t, plan)
	if !taken {
		return err
	}
	event := kube.Event{Type: corev1.EventTypeWarning, Reason: v1alpha1.RepairedReason, Message: fmt.Sprintf(
		"Injected webhook %q of %s without holding the Lease, because calls to that webhook were failing and blocked writes to the Lease; exempt cagraft's namespace from that webhook", webhook, ref)}
	if in.Key.Kind == state.Annotation {
		r.Recorder.Record(ctx, t.Kind.GVK(), t, event)
	} else {
		r.Recorder.Record(ctx, kube.CAInjection, &metav1.ObjectMeta{Namespace: in.Key.Namespace, Name: in.Key.Name, UID: in.Version.UID}, event)
	}
	return nil
}
