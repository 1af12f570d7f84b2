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

// cleaner settles the marks of one target that no injection has written just now.
type cleaner struct {
	slot.Cleanup

	state *state.State
	ref   target.Ref
}

// cleanUp runs a cleaner, and returns when to come back, if ever.
func (r *Reconciler) cleanUp(ctx context.Context, ref target.Ref) (again time.Time, err error) {
	c := &cleaner{state: r.State, ref: ref, Cleanup: slot.Cleanup{
		Self: r.State.Installation, View: r.State.View(ref), Injection: r.State.Get, Verdicts: map[target.Call]slot.Verdict{},
		HasRead: func(in *state.Injection) bool { return r.State.Readings.Get(in.Key).For(in) != nil },
	}}
	if c.Target == nil {
		return again, nil
	}
	for _, s := range c.AtURLs() {
		if _, probed := c.Verdicts[s.Call()]; !probed {
			c.Verdicts[s.Call()] = r.verdict(ctx, s)
		}
	}
	if err := r.carryOut(ctx, ref, c); err != nil {
		return again, err
	}
	if c.Target != nil && len(c.AtURLs()) > 0 {
		again = r.Clock.Now().Add(probeAgainAfter)
	}
	return again, nil
}

func (c *cleaner) decide(context.Context) (t *target.Target, plan ssa.Plan, due bool) {
	c.View = c.state.View(c.ref)
	if c.Target == nil {
		return nil, nil, false
	}
	plan = c.Decide()
	return c.Target, plan, !plan.Done()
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

// done reports what a plan has done to the slots that had moved to a URL.
func (c *cleaner) done(ctx context.Context, t *target.Target, plan ssa.Plan) {
	for _, d := range plan {
		var event kube.Event
		switch {
		case d.Remove:
			log.FromContext(ctx).Info("Removed the bundle from a slot that has moved to a URL", "webhook", d.Slot.Name)
			event = kube.Event{Type: corev1.EventTypeNormal, Reason: v1alpha1.RemovedReason,
				Message: "The API server now verifies the new url with its system roots. Removed the bundle from"}
		case d.Slot.Moved() && d.Mark.Server == d.Slot.Server():
			event = kube.Event{Type: corev1.EventTypeWarning, Reason: v1alpha1.BundleWarningReason,
				Message: "The new server still needs the old bundle, so cagraft left it in place and no longer updates it. Select the slot, or put the server's CA into Git. This concerns"}
		default:
			continue
		}
		if key := state.ParseKey(d.Slot.Mark.InjectedBy); c.state.Get(key) != nil {
			c.state.Events.Add(key, event, t.NameOf(d.Slot))
		}
	}
}
