package check

import (
	"context"
	"slices"

	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// blocker is a claim that would keep the deployer from removing a slot.
type blocker struct {
	slot target.Slot
	ownership.Claim
}

// fixable is false while the claim may be the deployer's, or its slot's other claims may.
func (b blocker) fixable() bool { return len(b.slot.Candidates()) == 0 && !b.AwaitsFlux }

func (r *run) blockers(t *target.Target) []blocker {
	var found []blocker
	for _, slot := range t.Slots {
		slot.Owners = slot.DeployedBy(r.Deployer)
		first := len(found)
		for _, claim := range slot.Claims {
			listed := slices.ContainsFunc(found[first:], func(b blocker) bool { return b.Manager == claim.Manager })
			if claim.Blocks && !listed && !r.claims.KnownHarmless(t.Ref(), slot.Name) {
				found = append(found, blocker{slot, claim})
			}
		}
	}
	return found
}

// settle fixes the blocked targets if asked to, and reports their claims.
func (r *run) settle(ctx context.Context) {
	for _, t := range r.blocked {
		if conversion.KeepsClaims(ctx, r.Manager, &r.risks, t) {
			r.keptClaims.Insert(t.Ref())
		}
	}
	var after map[*target.Target]*target.Target
	if r.Fix && !r.DryRun {
		after = r.fixAll(ctx)
	}
	r.settleDeployers(ctx, after)
	for _, t := range r.blocked {
		var left []blocker
		if after[t] != nil {
			left = r.blockers(after[t])
		}
		for _, b := range r.blockers(t) {
			back := slices.ContainsFunc(left, func(other blocker) bool { return other.slot.Name == b.slot.Name && other.Manager == b.Manager })
			state, remarks := r.outcome(t, b, after[t] != nil, back)
			r.addBlocking(ctx, t, finding(t, b.slot, state, BlockingClaim, remarks...), b.Manager, flux.ByClaim)
		}
	}
}

// addBlocking reports a finding with what it puts at risk.
func (r *run) addBlocking(ctx context.Context, t *target.Target, f Finding, manager string, rejection flux.Rejection) {
	f.Manager = manager
	if f.State != Fixed {
		risk := r.risks.Of(ctx, t, rejection)
		switch risk.Level {
		case flux.DataLoss:
			f.DataLoss = true
			f.say(slices.Concat([]remark{{text: "DATA LOSS: " + risk.Message}}, f.remarks))
		case flux.UnknownRisk:
			r.note("%s", risk.Message)
		}
	}
	r.report.Findings = append(r.report.Findings, f)
}

func (r *run) outcome(t *target.Target, b blocker, fixed, back bool) (State, []remark) {
	what := "this manager's claim on caBundle"
	switch {
	case b.Other:
		what = "this manager's claim on fields of the slot"
	case !b.Bundle:
		what = "this manager's leftover claim on the list entry"
	}
	annotation := func(lead string) remark {
		if r.cluster.Selecting(t, b.slot) == nil {
			return remark{text: lead + "install the admission policy, or replace cainjector. Do not just remove the annotation, since nothing else would renew the bundle"}
		}
		advice, command := t.AnnotationSteps()
		return remark{lead + advice, command}
	}
	state, first := Blocks, what+" blocks an upgrade that removes this slot; remove it with --fix"
	switch {
	case r.keptClaims.Has(t.Ref()):
		return Blocks, []remark{{text: what + " blocks an upgrade that removes this slot, but " + conversion.KeptClaimRemedy}}
	case b.AwaitsFlux:
		return Blocks, []remark{{text: ownership.AwaitsFluxRemedy}}
	case !b.fixable():
		return Blocks, []remark{{text: "cagraft cannot tell which of " + text.List(b.slot.Candidates()) +
			" deploys this slot, and each blocks the other's upgrade; name the deployer with --deployer, and add --fix"}}
	case back && t.InjectorAnnotation() != "":
		return Blocks, []remark{annotation("the manager took its claim back at once; before you run --fix again, ")}
	case back && b.Other:
		return Blocks, []remark{{text: "the manager took its claim back at once; stop the manager from writing the slot, and run --fix again"}}
	case back:
		return Blocks, []remark{{text: "the manager took its claim back at once; install cagraft's admission policy, or stop the manager and run --fix again"}}
	case fixed:
		state, first = Fixed, "removed "+what
	case r.DryRun:
		state, first = WouldFix, "would remove "+what
	}
	remarks := []remark{{text: first}}
	if t.Kind == target.APIService {
		remarks = append(remarks, remark{text: "To make the APIService local or insecure, also " + target.EmptyBundleRemedy})
	}
	if t.InjectorAnnotation() != "" {
		remarks = append(remarks, annotation("A running cainjector will bring the claim back: "))
	}
	return state, remarks
}
