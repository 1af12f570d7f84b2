package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/results"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// riskTimeout leaves the rest of a sync for the status itself.
const riskTimeout = 5 * time.Second

// blockers passes over our own claim while the write that made it is under way,
// which it is unless that has failed. Repairs that are held back have a window too.
func (s snapshot) blockers(sh share) []results.Blocker {
	underWay := sh.pending || sh.write.Failure.Err == nil
	var found []results.Blocker
	for _, d := range sh.plan {
		for _, claim := range d.Slot.Claims {
			if !claim.Blocks || underWay && claim.Manager == ssa.FieldManager {
				continue
			}
			found = append(found, results.Blocker{Target: sh.Target, Message: fmt.Sprintf("%s: field manager %q would block an upgrade that removes %s; %s",
				sh.Target.Ref(), claim.Manager, d.Slot.Describe(), s.remedy(d.Slot, claim))})
		}
	}
	return found
}

func (s snapshot) remedy(slot target.Slot, claim target.Claim) string {
	switch candidates := slot.Candidates(); {
	case claim.AwaitsFlux:
		return target.AwaitsFluxRemedy
	case s.injection.Key.Kind == injection.Annotation:
		return "run 'cagraft check'"
	case slices.Contains(candidates, claim.Manager):
		return "it cannot be told which of " + text.List(candidates) + " deploys it, so add all but that one to spec.fieldOwnership.takeOverFrom"
	case claim.Manager == ssa.FieldManager || slices.Contains(s.injection.Ownership.TakeOverFrom, claim.Manager):
		return "its claim is not removed yet; see the other conditions for why"
	}
	return "add it to spec.fieldOwnership.takeOverFrom"
}

// assess finds out which blockers put data at risk, and puts those first.
func (r *Reconciler) assess(ctx context.Context, blockers []results.Blocker) {
	ctx, cancel := context.WithTimeout(ctx, riskTimeout)
	defer cancel()
	risks := flux.Risks{Client: r.Client}
	for i := range blockers {
		b := &blockers[i]
		switch b.Risk, _ = risks.Of(ctx, b.Target); b.Risk {
		case flux.DataLoss:
			b.Message = fmt.Sprintf("DATA LOSS: %s. If that upgrade is rejected, %s recreates the CRD by force, which deletes its objects", b.Message, b.Target.Origin())
		case flux.UnknownRisk:
			b.Message += fmt.Sprintf(". %s cannot be read, so it is unknown whether it has force: true, and would recreate the CRD and delete its objects", b.Target.Origin())
		}
	}
	slices.SortFunc(blockers, func(a, b results.Blocker) int {
		return cmp.Or(cmp.Compare(b.Risk, a.Risk), cmp.Compare(a.Message, b.Message))
	})
}

// atRisk counts the targets that have a blocker of that risk.
func (sum summary) atRisk(risk flux.Risk) int {
	targets := sets.New[target.Ref]()
	for _, b := range sum.Blockers {
		if b.Risk == risk {
			targets.Insert(b.Target.Ref())
		}
	}
	return len(targets)
}

func setOwnershipReleased(obj *v1alpha1.CAInjection, sum summary) {
	if len(sum.Blockers) > 0 {
		setCondition(obj, v1alpha1.OwnershipReleasedCondition, metav1.ConditionFalse, v1alpha1.ClaimHeldReason,
			sum.Blockers[0].Message+andMore(len(sum.Blockers)-1, "claim"))
	} else {
		setCondition(obj, v1alpha1.OwnershipReleasedCondition, metav1.ConditionTrue, v1alpha1.ReleasedReason,
			"No claim on a slot that it serves would block an upgrade")
	}
}
