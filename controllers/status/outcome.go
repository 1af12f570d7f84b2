package status

import (
	"fmt"
	"slices"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/text"
)

// outcome is the state of a target on which no write is pending.
func (s snapshot) outcome(sh share) v1alpha1.TargetStatus {
	yielded := slices.IndexFunc(sh.plan, func(d ssa.Decision) bool { return len(d.YieldTo) > 0 })
	cramped := slices.IndexFunc(sh.plan, func(d ssa.Decision) bool { return d.NoRoomForBundle })
	switch {
	case sh.failure != nil:
		return failed(v1alpha1.InjectionFailedReason, "%s", sh.failure)
	case sh.heldBack:
		return failed(v1alpha1.ConflictReason, "another writer undoes each repair at once, so cagraft delays the next repair and the bundle is missing; see the Contested condition")
	case len(sh.Denied) > 0 && sh.Target.Kind.Keyed:
		return failed(v1alpha1.AccessDeniedReason, "the target is in another namespace; %s", s.injection.Selector.Tenant.AccessRemedy(sh.Target))
	case len(sh.Denied) > 0:
		return failed(v1alpha1.AccessDeniedReason, "%s is not for a Service of this namespace; %s",
			sh.Denied[0].Describe(), s.injection.Selector.Tenant.AccessRemedy(sh.Target))
	case len(sh.Lost) > 0:
		return failed(v1alpha1.ConflictReason, "%s belongs to %s, which takes precedence; select the slot in only one place", sh.Lost[0].Describe(), sh.Lost[0].Winner.Describe())
	case yielded >= 0 && sh.write.Hold == state.HoldBundle:
		return failed(v1alpha1.ConflictReason, "a new bundle would take away the claim of field manager %s, and %s",
			text.List(sh.plan[yielded].YieldTo), conversion.KeptClaimRemedy)
	case yielded >= 0:
		return failed(v1alpha1.ConflictReason,
			"field manager %s owns %s with another value; %s, or set onConflict: Override",
			text.List(sh.plan[yielded].YieldTo), sh.plan[yielded].Slot.Describe(), sh.Target.PlaceholderRemedy())
	case cramped >= 0:
		return failed(v1alpha1.InjectionFailedReason, "%s has no room for the current CAs beside the CAs that are still in use, "+
			"within its share of the API server's size limit; %s", sh.plan[cramped].Slot.Describe(), sh.Target.Kind.SizeRemedy())
	case len(sh.plan) > 0 && s.injection.Sourceless:
		return v1alpha1.TargetStatus{State: v1alpha1.TargetSkipped, Reason: v1alpha1.NoSourcesReason, Message: "the CAInjection has no spec.sources, so cagraft only removes claims from this target, and keeps the bundle that is already there"}
	case len(sh.plan) > 0 && s.reading.State.Bundle().Empty():
		return failed(s.reading.Err.Reason, "there is no bundle to inject yet; see the Ready condition")
	case slices.ContainsFunc(sh.plan, func(d ssa.Decision) bool { return d.Want.Empty() }):
		return failed(s.reading.Err.Reason, "the target holds other certificates, which stay until the sources can be read; see the Ready condition")
	case sh.Skip != nil && sh.Skip.Fails:
		return failed(sh.Skip.Reason, "%s", sh.Skip.Message)
	case sh.Skip != nil:
		return v1alpha1.TargetStatus{State: v1alpha1.TargetSkipped, Reason: sh.Skip.Reason, Message: sh.Skip.Message}
	}
	return v1alpha1.TargetStatus{State: v1alpha1.TargetInjected}
}

func failed(reason, format string, args ...any) v1alpha1.TargetStatus {
	return v1alpha1.TargetStatus{State: v1alpha1.TargetFailed, Reason: reason, Message: fmt.Sprintf(format, args...)}
}
