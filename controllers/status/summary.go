package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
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
	Reading *state.Reading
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
	// absent says, for each selected extra kind that cannot be watched, why it cannot.
	absent []string
	// unguardable counts the targets of extra kinds.
	unguardable int
	// unmarkable counts those that have no room for marks.
	unmarkable int
	written    []written
	unserved   unserved
	// reassess is when to read the deployers again, if ever.
	reassess time.Time
	// cramped has the servers whose slots have no room for a current CA.
	cramped []target.Address
	// crowded counts the targets that have no room for a retiring CA.
	crowded int
	// rivals and spoilt are warnings of targets that another controller injects, and that another tenant has made unwritable.
	rivals, spoilt []string
}

// summarize gives up at the first thing that is still to write, if the caller
// would only wait for it.
func summarize(s snapshot, wouldWait bool) (sum summary, finished bool) {
	sum = summary{Reading: s.reading, sourceErr: s.sourceError(), markedKinds: sets.New[*target.Kind](), unserved: unserved{services: sets.New[string]()}}
	loading, _ := s.watches.Unseen(s.injection.Selector)
	inputsPending := loading || s.saved.Pending || len(s.stored.unassessed) > 0
	if wouldWait && inputsPending {
		return summary{}, false
	}
	for sh := range s.shares() {
		if sh.pending && wouldWait {
			return summary{}, false
		}
		s.addShare(&sum, sh)
	}
	if s.injection.Issues() && s.certificate.TakenBy != "" {
		sum.Conflicts = append(sum.Conflicts, drift.Conflict{Reason: v1alpha1.OverwrittenReason, Message: fmt.Sprintf(
			"Secret %s: %q has put its own certificate back, so cagraft will not issue a certificate for an hour; turn off that manager's certificate rotation, and then request a reconcile",
			s.injection.SelfSigned.SecretName, s.certificate.TakenBy)})
	}
	sum.issuing = s.issuing()
	resultsPending := sum.issuing || s.awaitsDryRun(sum)
	if wouldWait && resultsPending {
		return summary{}, false
	}
	s.addWarnings(&sum)
	sum.totals.Targets = int32(len(sum.Targets) + sum.pending) //nolint:gosec // no cluster has 2^31 targets
	slices.SortFunc(sum.Conflicts, func(a, b drift.Conflict) int { return cmp.Compare(a.Message, b.Message) })
	s.verify(sum.Calls)
	return sum, true
}

// addShare adds what one target means for each condition.
func (s snapshot) addShare(sum *summary, sh share) {
	s.addUnserved(sum, sh.Assignment)
	sum.withheld = sum.withheld || sh.Withheld
	if sh.Empty() {
		return
	}
	s.addForReady(sum, sh)
	s.addForGuarded(sum, sh)
	sum.addForVerified(sh)
	sum.Blockers = append(sum.Blockers, s.blockers(sh)...)
	sum.written = append(sum.written, written{sh.Target, sh.plan})
	sum.annotated = sum.annotated || sh.Target.InjectorAnnotation() != ""
	if sh.contested {
		sum.Conflicts = append(sum.Conflicts, sh.write.Drift.Conflict(sh.Target))
	}
}

func (s snapshot) addWarnings(sum *summary) {
	sum.Warnings = slices.Concat(sum.unserved.warnings(), s.reading.Warnings)
	for _, alike := range [][]string{sum.rivals, sum.spoilt} {
		if len(alike) > 0 {
			sum.Warnings = append(sum.Warnings, slices.Min(alike)+andMore(len(alike)-1, "target"))
		}
	}
	s.addUnseen(sum)
	if sum.crowded > 0 {
		sum.Warnings = append(sum.Warnings, "the oldest retiring CAs were removed early to stay within the size limit in "+text.Count(sum.crowded, "target")+
			"; lower rotation.overlap, or split the webhooks over several configurations")
	}
	if sum.served == 0 && len(sum.unserved.moved) == 0 {
		sum.Warnings = append(sum.Warnings, "this CAInjection serves no slot; "+sum.whyIdle())
	}
}

func (s snapshot) addForReady(sum *summary, sh share) {
	t := sh.Target
	isNamed := sh.Skip != nil && s.injection.Selector.Names(t)
	sum.matched = sum.matched || len(sh.Slots) > 0 || isNamed
	sum.served += min(len(sh.plan), 1)
	lacksARetiringCA := func(d ssa.Decision) bool {
		return !d.Want.Empty() && !d.NoRoomForBundle && len(d.Want.PEM()) < len(s.reading.State.Bundle().PEM())
	}
	if slices.ContainsFunc(sh.plan, lacksARetiringCA) {
		sum.crowded++
	}
	if warning := t.RivalWarning(); warning != "" && len(sh.Won) > 0 {
		sum.rivals = append(sum.rivals, warning)
	}
	if sh.pending {
		sum.pending++
		if s.now.Sub(sh.write.InSync) >= progressAfter {
			sum.stuck++
		}
		return
	}
	outcome := s.outcome(sh)
	if outcome.State == v1alpha1.TargetFailed && s.isAnothersFault(t) {
		outcome.State = v1alpha1.TargetSkipped
		sum.spoilt = append(sum.spoilt, t.Ref().String()+" is skipped, since "+outcome.Message)
	}
	sum.add(t.Kind.Name, t.Namespace, t.Name, outcome)
}

// isAnothersFault reports whether a failed target is another tenant's ConfigMap or Secret that the
// spec does not name. That tenant must not be able to make this CAInjection fail.
func (s snapshot) isAnothersFault(t *target.Target) bool {
	return t.Kind.Keyed && t.Namespace != s.injection.Key.Namespace && !s.injection.Selector.Names(t) && s.reading.Err == nil
}

func (sum *summary) whyIdle() string {
	sum.sortTargets()
	for _, row := range sum.Targets {
		if row.Reason == v1alpha1.InsecureAPIServiceReason {
			return row.Kind + "/" + row.Name + " is skipped, since " + row.Message
		}
	}
	return "correct spec.targets if a Service or target was renamed, and otherwise delete this CAInjection"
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
