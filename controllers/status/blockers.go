package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// Blocker is a claim that would block an upgrade.
type Blocker struct {
	Target          *target.Target
	Slot            target.Slot
	Reason, Message string
	Risk            flux.Risk
}

// blockers leaves out cagraft's own claim while the write that made it is under way. A write counts as
// under way unless it has failed, and so does a repair that is held back.
func (s snapshot) blockers(sh share) []Blocker {
	underWay := sh.pending || sh.write.Failure.Err == nil
	var found []Blocker
	for _, d := range sh.plan {
		for _, claim := range d.Slot.Claims {
			temporary := underWay && claim.Manager == ownership.FieldManager
			if !claim.Blocks || temporary {
				continue
			}
			found = append(found, Blocker{Target: sh.Target, Slot: d.Slot, Reason: v1alpha1.ClaimHeldReason, Message: fmt.Sprintf("%s: field manager %q would block an upgrade that removes %s; %s",
				sh.Target.Ref(), claim.Manager, d.Slot.Describe(), s.remedy(d.Slot, claim, sh.write.Hold))})
		}
	}
	return found
}

// summarizeSuspended has only the blockers, which are as dangerous as before.
func summarizeSuspended(s snapshot) summary {
	var sum summary
	for a := range s.targets {
		sh := share{Assignment: a}
		for _, slot := range a.Won {
			sh.plan = append(sh.plan, ssa.PolicyFor(s.injection.Ownership).Decide(slot, bundle.Bundle{}))
		}
		sum.Blockers = append(sum.Blockers, s.blockers(sh)...)
	}
	return sum
}

func (s snapshot) remedy(slot target.Slot, claim ownership.Claim, hold state.Hold) string {
	candidates := slot.Candidates()
	switch {
	case hold != state.NoHold:
		return conversion.KeptClaimRemedy
	case claim.AwaitsFlux:
		return ownership.AwaitsFluxRemedy
	case s.injection.Key.Kind == state.Annotation:
		return "run 'cagraft check'"
	case slices.Contains(candidates, claim.Manager):
		return "cagraft cannot tell which of " + text.List(candidates) + " deploys the target, so add each of them except the deployer to spec.fieldOwnership.takeOverFrom"
	case s.injection.Suspended:
		return "resume the CAInjection with that manager in spec.fieldOwnership.takeOverFrom, or run 'cagraft check --fix'"
	case claim.Manager == ownership.FieldManager || slices.Contains(s.injection.Ownership.TakeOverFrom, claim.Manager):
		return "cagraft has not removed this manager's claim yet; the other conditions say why"
	}
	return "add that manager to spec.fieldOwnership.takeOverFrom"
}

func setOwnershipReleased(obj *v1alpha1.CAInjection, sum summary) {
	if len(sum.Blockers) > 0 {
		setCondition(obj, v1alpha1.OwnershipReleasedCondition, metav1.ConditionFalse, sum.Blockers[0].Reason,
			sum.Blockers[0].Message+andMore(len(sum.Blockers)-1, "claim"))
	} else {
		setCondition(obj, v1alpha1.OwnershipReleasedCondition, metav1.ConditionTrue, v1alpha1.ReleasedReason,
			"No field manager's claim on a served slot would block an upgrade")
	}
}

// excuse drops the blockers that the admission policy makes harmless. It returns when to try again, if ever.
func (r *Reconciler) excuse(ctx context.Context, key state.Key, sum *summary) (again time.Time) {
	r.blocked.Delete(key)
	sum.Blockers = slices.DeleteFunc(sum.Blockers, func(b Blocker) bool {
		r.blocked.Set(key, true)
		harmless, err := r.Claims.Harmless(ctx, b.Target, b.Slot)
		if err != nil {
			again = r.Clock.Now().Add(flux.RiskInterval)
		}
		return harmless
	})
	return again
}
