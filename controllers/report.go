package controllers

import (
	"cmp"
	"fmt"
	"slices"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// report is the state of all targets of one injection.
type report struct {
	// targets has those whose outcome is known, problems first.
	targets []v1alpha1.TargetStatus
	totals  v1alpha1.TargetTotals
	// pending counts those that the target loop has yet to write.
	pending int
	// issuing is set while the Secret of a selfSigned source is still to write.
	issuing   bool
	sourceErr *source.Error
	matched   bool
	// blockers has a message for each claim that would block an upgrade.
	blockers []string
	disputes []dispute
	// annotated is set if a target still asks cainjector for its bundle.
	annotated bool
}

var stateOrder = []v1alpha1.TargetState{v1alpha1.TargetFailed, v1alpha1.TargetSkipped, v1alpha1.TargetInjected}

// report stops at the first pending target if the caller would only wait for it.
func (c *controller) report(in *injection, patient bool) report {
	r := report{sourceErr: in.resolved().err}
	for _, e := range c.selectedBy(in) {
		bids := c.bids(e.Target)
		// The roster may have moved on, which wakes the status loop again.
		bids = append(slices.DeleteFunc(bids, func(b bid) bool { return b.key == in.key }), bid{in, in.selector.Select(e.Target)})
		slices.SortFunc(bids, bid.precedes)
		a := assign(e.Target, bids, in.key)
		if in.annotation() && len(a.plan) == 0 {
			continue
		}
		if a.Empty() {
			continue // deselected just now
		}
		r.matched = r.matched || len(a.Slots) > 0 || a.Skip != nil
		r.annotated = r.annotated || e.InjectorAnnotation() != ""

		h := c.ledger.history(e.Ref(), in.key)
		fought := h.contest.epoch == epoch{in.version, in.resolved().request, e.UID} && h.contest.contested()
		if fought {
			reason, message := h.contest.rival.explain(e.Target)
			r.disputes = append(r.disputes, dispute{e.Ref(), reason, message})
		}
		var failed error
		switch unfinished := !a.plan.Done() || len(a.plan) > 0 && ssa.Claimed(e.Target); {
		case !unfinished:
		case h.failure.err != nil && h.failure.revision == in.resolved().revision:
			failed = h.failure.err
		case fought && h.contest.settles(a.plan):
			// Ready does not follow each blow of a fight.
		default:
			if r.pending++; patient {
				return r
			}
			r.blockers = append(r.blockers, a.blockers(e.Ref(), true)...)
			continue
		}
		r.blockers = append(r.blockers, a.blockers(e.Ref(), false)...)
		r.add(e.Kind.Name, e.Name, a.outcome(e.Target, failed))
	}
	for _, m := range in.selector.Missing(func(ref target.Ref) *target.Target { return c.inventory.Get(ref).Target }) {
		r.add(m.Kind, m.Name, failedOutcome(v1alpha1.TargetNotFoundReason, "it does not exist; create it, or correct spec.targets"))
	}

	r.totals.Targets = int32(len(r.targets) + r.pending) //nolint:gosec // no cluster has 2^31 targets
	slices.Sort(r.blockers)
	slices.SortFunc(r.disputes, func(a, b dispute) int { return cmp.Compare(a.message, b.message) })
	slices.SortFunc(r.targets, func(a, b v1alpha1.TargetStatus) int {
		return cmp.Or(
			cmp.Compare(slices.Index(stateOrder, a.State), slices.Index(stateOrder, b.State)),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return c.withIssuance(in, r)
}

func (r *report) add(kind, name string, outcome v1alpha1.TargetStatus) {
	outcome.Kind, outcome.Name = kind, name
	outcome.Message = text.Line(outcome.Message, v1alpha1.MaxMessageLength)
	r.targets = append(r.targets, outcome)
	switch outcome.State {
	case v1alpha1.TargetInjected:
		r.totals.Injected++
	case v1alpha1.TargetSkipped:
		r.totals.Skipped++
	case v1alpha1.TargetFailed:
		r.totals.Failed++
	}
}

// outcome is the state of a target on which no write is pending.
func (a assignment) outcome(t *target.Target, failed error) v1alpha1.TargetStatus {
	yielded := slices.IndexFunc(a.plan, func(d ssa.Decision) bool { return len(d.YieldTo) > 0 })
	res := a.resolved()
	switch {
	case failed != nil:
		return failedOutcome(v1alpha1.InjectionFailedReason, "%s", failed)
	case len(a.Denied) > 0:
		return failedOutcome(v1alpha1.AccessDeniedReason, "%s is not for a Service of this namespace; %s",
			a.Denied[0].Describe(), a.selector.Tenant.AccessRemedy())
	case len(a.lost) > 0:
		return failedOutcome(v1alpha1.ConflictReason, "%s belongs to CAInjection %s; select it in only one of the two",
			a.lost[0].Describe(), a.lost[0].winner)
	case yielded >= 0:
		return failedOutcome(v1alpha1.ConflictReason,
			"field manager %s owns %s with another value; %s, or set onConflict: Override",
			text.List(a.plan[yielded].YieldTo), a.plan[yielded].Slot.Describe(), t.PlaceholderRemedy())
	case len(a.plan) > 0 && res.bundle().Empty():
		return failedOutcome(res.err.Reason, "there is no bundle to inject yet; see the Ready condition")
	case slices.ContainsFunc(a.plan, func(d ssa.Decision) bool { return d.Want.Empty() }):
		return failedOutcome(res.err.Reason, "it holds other certificates, which stay until the sources can be read; see the Ready condition")
	case a.Skip != nil:
		return v1alpha1.TargetStatus{State: v1alpha1.TargetSkipped, Reason: a.Skip.Reason, Message: a.Skip.Message}
	}
	return v1alpha1.TargetStatus{State: v1alpha1.TargetInjected}
}

func failedOutcome(reason, format string, args ...any) v1alpha1.TargetStatus {
	return v1alpha1.TargetStatus{State: v1alpha1.TargetFailed, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// blockers passes over our own claim while the write that made it is under way.
func (a assignment) blockers(ref target.Ref, writing bool) []string {
	var messages []string
	for _, d := range a.plan {
		for _, claim := range d.Slot.Claims {
			if !claim.Blocks || writing && claim.Manager == ssa.FieldManager {
				continue
			}
			remedy := "add it to spec.fieldOwnership.takeOverFrom"
			switch {
			case claim.Other:
				remedy = "it owns other fields of that webhook, which it must give up itself"
			case claim.Manager == ssa.FieldManager || slices.Contains(a.policy.TakeOverFrom, claim.Manager):
				remedy = "its claim is not removed yet; see the other conditions for why"
			}
			messages = append(messages, fmt.Sprintf("%s: field manager %q would block an upgrade that removes %s; %s",
				ref, claim.Manager, d.Slot.Describe(), remedy))
		}
	}
	return messages
}
