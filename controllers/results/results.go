package results

import (
	"strconv"
	"time"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/drift"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// Writes has, for each target, a result for each injection that wins a slot of it.
type Writes = Reader[target.Ref, map[injection.Key]Write]

// Write is what happened between one injection and one target, and the target
// does not show.
type Write struct {
	Failure Failure
	Drift   drift.Tracker
	// InSync is when the target last got or held what was wanted at the time.
	InSync time.Time
}

// Failure is a write that went wrong. The zero value is none.
type Failure struct {
	Err error
	// Target and Revision are the target and the sources that it went wrong with.
	Target   *target.Target
	Revision string
	Count    int
	RetryAt  time.Time
}

// Certificates has a result for each injection with a selfSigned source.
type Certificates = Reader[injection.Key, Certificate]

// Certificate is the state of a serving certificate.
type Certificate struct {
	Version injection.Version
	Names   []string
	Err     *source.Error
}

// Guards has a result for each kind that has a marked slot.
type Guards = Reader[*target.Kind, Guard]

// Guard is what a probe found. The zero value is that there was none.
type Guard struct {
	Probed, InEffect bool
	// Failure is why the probe gave no answer.
	Failure string
}

// Watches has the state of each extra kind.
type Watches = Reader[*target.Kind, Watch]

// Watch is the state of one. The zero value is that its targets are still to come.
type Watch struct {
	Synced bool
	// Problem is why there is no watch. Absent is set if that is for lack of the CRD.
	Problem string
	Absent  bool
}

// Unseen reports whether targets that a selector may match are missing from the
// store: since their kind is still loading, or since it cannot be watched.
func Unseen(watches Watches, selector target.Selector) (loading, failing bool) {
	for _, kind := range target.ExtraKinds() {
		if watch := watches.Get(kind); !watch.Synced && !watch.Absent && (selector.AsksFor(kind.Name) || selector.AsksFor("")) {
			loading, failing = loading || watch.Problem == "", failing || watch.Problem != ""
		}
	}
	return loading, failing
}

// Servers has the latest probe of each address that a served slot calls.
type Servers = Reader[target.Address, *verify.Servers]

// Summaries has the outcome of each annotation, which has no status to show it.
type Summaries = Reader[injection.Key, *Summary]

// Summary is the outcome of an injection.
type Summary struct {
	Bundle *Bundle
	// Targets has those whose outcome is known, problems first.
	Targets   []v1alpha1.TargetStatus
	Conflicts []drift.Conflict
	Blockers  []Blocker
	Calls     []Call
	Warnings  []string
}

// Call is a served slot, and whether its calls pass.
type Call struct {
	Target *target.Target
	Slot   target.Slot
	verify.Verdict
}

// Describe gives the verdict, without naming the target.
func (c Call) Describe() string {
	slot := "it"
	if c.Slot.Name != "" {
		slot = "webhook " + strconv.Quote(c.Slot.Name)
	}
	return slot + " calls " + c.Slot.HostPort() + ", and " + c.Message
}

// Blocker is a claim that would block an upgrade.
type Blocker struct {
	Target          *target.Target
	Reason, Message string
	Risk            flux.Risk
}
