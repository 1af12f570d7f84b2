package inject

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/drift"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/slot"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// syncer is one turn of one injection on one target. The package slot decides what
// to write, and the syncer whether now is the time.
type syncer struct {
	*Reconciler

	ref       target.Ref
	injection *state.Injection
	result    state.Write

	// reading is that of the latest plan. It is nil if the injection cannot write.
	reading *state.Reading
	// notBefore is set if that plan has to wait.
	notBefore time.Time
}

// run does all that can be done now, and returns when to come back, if ever.
func (s *syncer) run(ctx context.Context, releaseErr error) time.Time {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("cainjection", s.injection.Key.String()))
	t, _ := s.State.Target(s.ref)
	if t == nil {
		return time.Time{}
	}
	err := releaseErr
	s.result.Hold = s.hold(ctx, t)
	if err == nil {
		err = s.carryOut(ctx, s.ref, s)
	} else {
		s.decide(ctx) // the failure is recorded against the latest reading
	}
	if err != nil && ctx.Err() == nil && s.reading != nil {
		log.FromContext(ctx).Error(err, "Cannot write the target")
		latest, _ := s.State.Target(s.ref)
		s.result.Failure = state.Failure{
			Err: err, Target: cmp.Or(latest, t), Revision: s.reading.Revision,
			RetryAt: s.Clock.Now().Add(s.Backoff.delay(s.ref, s.injection.Key, err)),
		}
		return s.result.Failure.RetryAt
	}
	if s.result.Hold != state.NoHold {
		return s.Clock.Now().Add(flux.RiskInterval) // no watch tells of the deployer, or of the policy
	}
	return cmp.Or(s.notBefore, s.result.Drift.Deadline())
}

// decide starts from the newest target, bundle and winners. A new spec gets a turn of its own.
func (s *syncer) decide(ctx context.Context) (t *target.Target, plan ssa.Plan, due bool) {
	in, view := s.injection, s.State.View(s.ref)
	s.reading, s.notBefore = s.State.Readings.Get(in.Key).For(in), time.Time{}
	if view.Target == nil || s.reading == nil || in.Suspended || s.State.Get(in.Key) != in {
		s.reading, s.result = nil, state.Write{}
		return nil, nil, false
	}
	plan = slot.Decide(s.State.Installation, in, s.reading, in.Assign(view), s.result.Hold)
	return view.Target, plan, s.allow(ctx, view.Target, plan)
}

// allow takes the target in, and reports whether the plan is due.
func (s *syncer) allow(ctx context.Context, t *target.Target, plan ssa.Plan) bool {
	// A value is replaced only from sources that were read after it was seen, and the slot won.
	unadopted := slices.ContainsFunc(plan, func(d ssa.Decision) bool { return !d.Write.Empty() && !s.reading.Adopted(t, d.Slot) })
	outdated := plan.Disagrees() && s.reading.Predates(s.ref, s.State.Store)
	if unadopted || outdated {
		s.State.Rereads.Publish(s.injection.Key)
		return false
	}

	now, failure := s.Clock.Now(), s.result.Failure
	s.result.Drift = s.result.Drift.Observe(drift.Observation{
		Epoch: s.reading.Epoch(t), Target: t, Plan: plan, RecentlyChanged: s.reading.RecentlyChanged(now), Harmless: s.harmless(ctx, t, plan), Now: now,
	})
	switch {
	case plan.Done():
		s.result.Failure, s.result.InSync = state.Failure{}, now
		return false
	case failure.Err != nil && failure.Revision == s.reading.Revision && failure.Target.SameAs(t):
		s.notBefore = failure.RetryAt
	default:
		s.notBefore = s.result.Drift.NotBefore(plan)
	}
	return !s.notBefore.After(now)
}

// harmless reports whether a plan only evicts claims of a running injector that block no upgrade. In doubt they do.
func (s *syncer) harmless(ctx context.Context, t *target.Target, plan ssa.Plan) bool {
	if !plan.OnlyEvicts() || !s.result.Drift.Contested(s.reading.Epoch(t)) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, queue.Timeout)
	defer cancel()
	return !slices.ContainsFunc(plan, func(d ssa.Decision) bool {
		harmless, _ := s.Claims.Harmless(ctx, t, d.Slot)
		return !harmless
	})
}

func (s *syncer) done(ctx context.Context, t *target.Target, plan ssa.Plan) {
	now := s.Clock.Now()
	switch {
	case plan.Writes():
		log.FromContext(ctx).Info("Injected the bundle", "digest", s.reading.State.Bundle().Digest())
		s.recordStep(t, plan.Displaced())
		s.result.InSync = now
	case plan.OnlyEvicts():
		log.FromContext(ctx).Info("Removed claims", "managers", plan.Evicted())
		s.recordStep(t, plan.Evicted())
	default:
		log.FromContext(ctx).Info("Changed the marks")
	}
	s.result.Failure, s.result.Drift = state.Failure{}, s.result.Drift.Stepped(plan, now)
}

// recordStep tells of a step, which removed the claims of these managers.
func (s *syncer) recordStep(t *target.Target, managers []string) {
	repair := s.result.Drift.Drifted()
	if repair {
		metrics.Repaired(s.ref.Kind)
	}
	if t.BlockedBy(managers...) {
		s.State.Freed.Publish(t)
	}
	if s.result.Drift.Contested(s.reading.Epoch(t)) {
		return // the condition has said it once and for all
	}
	event := func(reason, message string) {
		s.State.Events.Add(s.injection.Key, kube.Event{Type: corev1.EventTypeNormal, Reason: reason, Message: message}, s.ref.String())
	}
	if repair {
		event(v1alpha1.RepairedReason, "Undid another writer's change to")
	} else if len(managers) > 0 {
		event(v1alpha1.TookOverReason, "Removed the claim of "+text.List(managers)+" from")
	}
}
