package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/drift"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
	"cagraft.dev/cagraft/internal/verify"
)

// summary is the state of all targets of one injection.
type summary struct {
	Bundle *state.Bundle
	// Targets has those whose outcome is known.
	Targets   []v1alpha1.TargetStatus
	Conflicts []drift.Conflict
	Blockers  []Blocker
	Calls     []Call
	Warnings  []string

	totals v1alpha1.TargetTotals
	// pending counts the targets that are yet to write, and stuck those of them
	// that have not been in sync for a while.
	pending, stuck int
	issuing        bool
	sourceErr      *source.Error
	// matched is set by a slot, or by a target that is asked for by name. withheld is
	// set by a slot that fits, and fails the access rule in silence.
	matched, withheld bool
	// served counts the targets of which it has won a slot.
	served int
	// annotated is set if a target still asks cainjector for its bundle.
	annotated bool
	// markedKinds are those of the targets whose slots all have their mark, and
	// unmarked counts the others.
	markedKinds sets.Set[*target.Kind]
	unmarked    int
	// absent says of each extra kind that it asks for in vain why there is none.
	absent []string
	// unguardable counts the targets of extra kinds.
	unguardable int
	// unmarkable counts those that have no room for marks.
	unmarkable int
	written    []written
	left       left
	// reassess is when to read the deployers again, if ever.
	reassess time.Time
	// cramped has the servers whose slots have no room for a current CA.
	cramped []target.Address
}

// summarize gives up at the first thing that is still to write, if the caller
// would only wait for it.
func summarize(s snapshot, wouldWait bool) (sum summary, finished bool) {
	sum = summary{Bundle: s.bundle, sourceErr: s.sourceError(), markedKinds: sets.New[*target.Kind](), left: left{services: sets.New[string]()}}
	if loading, _ := s.watches.Unseen(s.injection.Selector); wouldWait && (loading || s.saved.Pending || len(s.stored.unassessed) > 0) {
		return summary{}, false
	}
	crowded := 0
	var rivals, spoilt []string
	for sh := range s.shares() {
		if sh.pending && wouldWait {
			return summary{}, false
		}
		s.addLeft(&sum, sh.Assignment)
		sum.withheld = sum.withheld || sh.Withheld
		if sh.Empty() {
			continue
		}
		t := sh.Target
		sum.matched = sum.matched || len(sh.Slots) > 0 || sh.Skip != nil && s.injection.Selector.Names(t)
		for _, slot := range sh.Won {
			if !t.Kind.Keyed {
				sum.Calls = append(sum.Calls, Call{Target: t, Slot: slot})
			}
		}
		if slices.ContainsFunc(sh.plan, func(d ssa.Decision) bool {
			return !d.Want.Empty() && !d.NoRoomForBundle && len(d.Want.PEM()) < len(s.bundle.State.Bundle().PEM())
		}) {
			crowded++
		}
		for _, d := range sh.plan {
			if d.NoRoomForBundle && !t.Kind.Keyed {
				sum.cramped = append(sum.cramped, d.Slot.Address)
			}
		}
		if warning := t.RivalWarning(); warning != "" && len(sh.Won) > 0 {
			rivals = append(rivals, warning)
		}
		sum.annotated = sum.annotated || t.InjectorAnnotation() != ""
		sum.Blockers = append(sum.Blockers, s.blockers(sh)...)
		sum.written = append(sum.written, written{t, sh.plan})
		sum.served += min(len(sh.plan), 1)
		switch {
		case s.guards == nil, len(sh.plan) == 0, t.Kind.Keyed:
		case s.injection.Sourceless && slices.ContainsFunc(sh.plan, func(d ssa.Decision) bool { return d.Want.Empty() }):
		case t.Kind.Unguarded:
			sum.unguardable++
		case slices.ContainsFunc(sh.plan, func(d ssa.Decision) bool { return d.NoRoomForMark }):
			sum.unmarkable++
		case slices.ContainsFunc(sh.plan, func(d ssa.Decision) bool { return !d.Slot.Guarded() || d.Slot.Mark.Installation != s.self.Name }):
			sum.unmarked++
		default:
			sum.markedKinds.Insert(t.Kind)
		}
		if sh.contested {
			sum.Conflicts = append(sum.Conflicts, sh.write.Drift.Conflict(t))
		}
		if !sh.pending {
			outcome := s.outcome(sh)
			if outcome.State == v1alpha1.TargetFailed && s.isAnothersFault(t) {
				outcome.State, spoilt = v1alpha1.TargetSkipped, append(spoilt, t.Ref().String()+" is skipped, since "+outcome.Message)
			}
			sum.add(t.Kind.Name, t.Namespace, t.Name, outcome)
			continue
		}
		sum.pending++
		if s.now.Sub(sh.write.InSync) >= progressAfter {
			sum.stuck++
		}
	}
	if s.injection.Issues() && s.certificate.TakenBy != "" {
		sum.Conflicts = append(sum.Conflicts, drift.Conflict{Reason: v1alpha1.OverwrittenReason, Message: fmt.Sprintf(
			"Secret %s: %q has put its own certificate back, so cagraft issues none for an hour; turn that rotator off, and then ask for a reconcile",
			s.injection.SelfSigned.SecretName, s.certificate.TakenBy)})
	}
	sum.issuing = s.issuing()
	if wouldWait && (sum.issuing || s.awaitsDryRun(sum)) {
		return summary{}, false
	}
	sum.Warnings = slices.Clone(s.bundle.Warnings)
	for _, alike := range [][]string{rivals, spoilt} {
		if len(alike) > 0 {
			sum.Warnings = append(sum.Warnings, slices.Min(alike)+andMore(len(alike)-1, "target"))
		}
	}
	s.addUnseen(&sum)
	sum.Warnings = append(sum.left.warnings(), sum.Warnings...)

	sum.totals.Targets = int32(len(sum.Targets) + sum.pending) //nolint:gosec // no cluster has 2^31 targets
	slices.SortFunc(sum.Conflicts, func(a, b drift.Conflict) int { return cmp.Compare(a.Message, b.Message) })
	s.judge(sum.Calls)
	if crowded > 0 {
		sum.Warnings = append(sum.Warnings, "the oldest retiring CAs have given way to the size limit in "+text.Count(crowded, "target")+
			"; lower rotation.overlap, or split the webhooks over several configurations")
	}
	if sum.served == 0 && len(sum.left.strays) == 0 {
		sum.Warnings = append(sum.Warnings, "it serves no slot; "+sum.whyIdle())
	}
	return sum, true
}

// isAnothersFault reports whether a failed target is a key that another tenant offers, and may spoil, without being named.
func (s snapshot) isAnothersFault(t *target.Target) bool {
	return t.Kind.Keyed && t.Namespace != s.injection.Key.Namespace && !s.injection.Selector.Names(t) && s.bundle.Err == nil
}

func (sum *summary) whyIdle() string {
	sum.sortTargets()
	for _, row := range sum.Targets {
		if row.Reason == v1alpha1.InsecureAPIServiceReason {
			return row.Kind + "/" + row.Name + " is skipped, since " + row.Message
		}
	}
	return "correct spec.targets if a Service or target was renamed, and otherwise delete it"
}

// sortTargets puts problems first.
func (sum *summary) sortTargets() {
	rank := func(row v1alpha1.TargetStatus) int {
		switch {
		case row.State == v1alpha1.TargetFailed:
			return 0
		case verify.Status(row.Verified) == metav1.ConditionFalse:
			return 1
		case row.State == v1alpha1.TargetSkipped:
			return 2
		}
		return 3
	}
	slices.SortFunc(sum.Targets, func(a, b v1alpha1.TargetStatus) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// doubted returns the addresses to which calls are seen to fail, or would once their server has a new certificate.
func (sum *summary) doubted() sets.Set[target.Address] {
	addresses := sets.New(sum.cramped...)
	for _, c := range sum.Calls {
		// A watch tells when a server comes.
		if c.Fails() && c.Reason != v1alpha1.NoServerReason {
			addresses.Insert(c.Slot.Address)
		}
	}
	return addresses
}

func (sum *summary) add(kind, namespace, name string, outcome v1alpha1.TargetStatus) {
	outcome.Kind, outcome.Namespace, outcome.Name = kind, namespace, name
	outcome.Message = text.Line(outcome.Message, v1alpha1.MaxMessageLength)
	sum.Targets = append(sum.Targets, outcome)
	switch outcome.State {
	case v1alpha1.TargetInjected:
		sum.totals.Injected++
	case v1alpha1.TargetSkipped:
		sum.totals.Skipped++
	case v1alpha1.TargetFailed:
		sum.totals.Failed++
	}
}

// outcome is the state of a target on which no write is pending.
func (s snapshot) outcome(sh share) v1alpha1.TargetStatus {
	yielded := slices.IndexFunc(sh.plan, func(d ssa.Decision) bool { return len(d.YieldTo) > 0 })
	cramped := slices.IndexFunc(sh.plan, func(d ssa.Decision) bool { return d.NoRoomForBundle })
	switch {
	case sh.failure != nil:
		return failed(v1alpha1.InjectionFailedReason, "%s", sh.failure)
	case sh.heldBack:
		return failed(v1alpha1.ConflictReason, "another writer undoes each repair at once, so the next one waits and the bundle is missing; see the Contested condition")
	case len(sh.Denied) > 0 && sh.Target.Kind.Keyed:
		return failed(v1alpha1.AccessDeniedReason, "it is in another namespace; %s", s.injection.Selector.Tenant.AccessRemedy(sh.Target))
	case len(sh.Denied) > 0:
		return failed(v1alpha1.AccessDeniedReason, "%s is not for a Service of this namespace; %s",
			sh.Denied[0].Describe(), s.injection.Selector.Tenant.AccessRemedy(sh.Target))
	case len(sh.Lost) > 0:
		return failed(v1alpha1.ConflictReason, "%s belongs to %s; select it in only one of the two", sh.Lost[0].Describe(), sh.Lost[0].Winner.Describe())
	case yielded >= 0 && sh.write.Hold == state.HoldBundle:
		return failed(v1alpha1.ConflictReason, "a new bundle would take away the claim of field manager %s, and %s",
			text.List(sh.plan[yielded].YieldTo), conversion.KeptClaimRemedy)
	case yielded >= 0:
		return failed(v1alpha1.ConflictReason,
			"field manager %s owns %s with another value; %s, or set onConflict: Override",
			text.List(sh.plan[yielded].YieldTo), sh.plan[yielded].Slot.Describe(), sh.Target.PlaceholderRemedy())
	case cramped >= 0:
		return failed(v1alpha1.InjectionFailedReason, "%s has no room for the current CAs beside those in use, "+
			"within its share of the API server's size limit; %s", sh.plan[cramped].Slot.Describe(), sh.Target.Kind.SizeRemedy())
	case len(sh.plan) > 0 && s.injection.Sourceless:
		return v1alpha1.TargetStatus{State: v1alpha1.TargetSkipped, Reason: v1alpha1.NoSourcesReason, Message: "without spec.sources, it only loses claims, and keeps what it holds"}
	case len(sh.plan) > 0 && s.bundle.State.Bundle().Empty():
		return failed(s.bundle.Err.Reason, "there is no bundle to inject yet; see the Ready condition")
	case slices.ContainsFunc(sh.plan, func(d ssa.Decision) bool { return d.Want.Empty() }):
		return failed(s.bundle.Err.Reason, "it holds other certificates, which stay until the sources can be read; see the Ready condition")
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
