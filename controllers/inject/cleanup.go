package inject

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/slot"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// probeAgainAfter is how often a URL is probed to which a slot has moved, until its server answers.
const probeAgainAfter = 10 * time.Second

// cleanUp settles the marks of a target that no injection has written just now. It returns when to come back, if ever.
func (r *Reconciler) cleanUp(ctx context.Context, ref target.Ref) (again time.Time, err error) {
	cleanup := slot.Cleanup{
		Self: r.State.Installation, View: r.State.View(ref), Injection: r.State.Get, Verdicts: map[target.Call]slot.Verdict{},
		HasRead: func(in *state.Injection) bool { return r.State.Readings.Get(in.Key).For(in) != nil },
	}
	if cleanup.Target == nil {
		return again, nil
	}
	for _, s := range cleanup.AtURLs() {
		if _, probed := cleanup.Verdicts[s.Call()]; !probed {
			cleanup.Verdicts[s.Call()] = r.verdict(ctx, s)
		}
	}

	// A target that needs nothing does not wait for the semaphore.
	cleanup.View = r.State.View(ref)
	if cleanup.Target != nil && !cleanup.Decide().Done() {
		if err := r.carryOut(ctx, ref, &cleanup); err != nil {
			return again, err
		}
	}
	if cleanup.Target != nil && len(cleanup.AtURLs()) > 0 {
		again = r.Clock.Now().Add(probeAgainAfter)
	}
	return again, nil
}

// carryOut decides anew before each step, since the same commit may have brought a CAInjection for a slot meanwhile.
func (r *Reconciler) carryOut(ctx context.Context, ref target.Ref, cleanup *slot.Cleanup) error {
	done, err := r.awaitTurn(ctx, ref)
	if err != nil {
		return err
	}
	defer done()
	for sync := r.Manager.Begin(); ; {
		cleanup.View = r.State.View(ref)
		if cleanup.Target == nil {
			return nil
		}
		plan := cleanup.Decide()
		if plan.Done() {
			return nil
		}
		latest, taken, err := sync.Step(ctx, cleanup.Target, plan)
		r.State.Replied(latest)
		if latest == nil || err != nil {
			return err
		}
		if taken {
			r.tell(ctx, *cleanup, plan)
		}
	}
}

// verdict keeps a bundle unless calls are seen to fail for it. Where nothing can be probed, Git has its way.
func (r *Reconciler) verdict(ctx context.Context, s target.Slot) slot.Verdict {
	servers, retry := r.Probe(ctx, s.Address, r.Clock.Now())
	neverAnswers := servers.Empty() && !retry
	switch {
	case verify.Verifier{}.Verdict(s, servers).Reason == v1alpha1.UnknownAuthorityReason, neverAnswers && s.Moved():
		return slot.Unneeded
	case len(servers.Chains) > 0, neverAnswers:
		return slot.Needed
	}
	return slot.Unreachable
}

// tell reports what a plan has done to the slots that had moved to a URL.
func (r *Reconciler) tell(ctx context.Context, cleanup slot.Cleanup, plan ssa.Plan) {
	for _, d := range plan {
		var event kube.Event
		switch {
		case d.Remove:
			log.FromContext(ctx).Info("Removed the bundle from a slot that has moved to a URL", "webhook", d.Slot.Name)
			event = kube.Event{Type: corev1.EventTypeNormal, Reason: v1alpha1.RemovedReason,
				Message: "Removed the bundle, so that the API server's own roots verify the new url, from"}
		case d.Slot.Moved() && d.Mark.Server == d.Slot.Server():
			event = kube.Event{Type: corev1.EventTypeWarning, Reason: v1alpha1.BundleWarningReason,
				Message: "Left the bundle, which nothing keeps up, since the new server needs it; select the slot, or put its CA into Git, for"}
		default:
			continue
		}
		if key := state.ParseKey(d.Slot.Mark.InjectedBy); r.State.Get(key) != nil {
			r.State.Events.Add(key, event, cleanup.Target.NameOf(d.Slot))
		}
	}
}
