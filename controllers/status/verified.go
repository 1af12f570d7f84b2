package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/deadline"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
	"cagraft.dev/cagraft/internal/verify"
)

// Call is a served slot, and whether its calls pass.
type Call struct {
	Target *target.Target
	Slot   target.Slot
	verify.Verdict
	// unseen is set if this process has learnt nothing of the server.
	unseen bool
}

// underWay is the verdict of a call that awaits its probe, and has no stored one.
var underWay = verify.Verdict{Reason: v1alpha1.NoEvidenceReason, Message: "its probe is under way"}

// Describe gives the verdict, without naming the target.
func (c Call) Describe() string {
	slot := "it"
	if c.Slot.Name != "" {
		slot = "webhook " + strconv.Quote(c.Slot.Name)
	}
	description := slot + " calls " + c.Slot.HostPort() + ", and " + c.Message
	if c.Reason == v1alpha1.NoServerReason {
		description += c.Target.NoServerAdvice()
	}
	return description
}

// addForVerified passes over a ConfigMap or Secret, which calls no server.
func (sum *summary) addForVerified(sh share) {
	if sh.Target.Kind.Keyed {
		return
	}
	for _, d := range sh.plan {
		sum.Calls = append(sum.Calls, Call{Target: sh.Target, Slot: d.Slot})
		if d.NoRoomForBundle {
			sum.cramped = append(sum.cramped, d.Slot.Address)
		}
	}
}

// verify gives each call its verdict. One that awaits its probe has no reason.
func (s snapshot) verify(calls []Call) {
	names := sets.New[string]()
	for _, c := range calls {
		names.Insert(c.Slot.ServerName())
	}
	verifier := verify.Verifier{Stored: s.reading.Serving, Names: len(names), Called: s.called, Now: s.now}
	if s.injection.Issues() {
		verifier.Listed = s.injection.Request(nil).Names
	}
	verdicts := map[target.Call]verify.Verdict{}
	for i, c := range calls {
		v, known := verdicts[c.Slot.Call()]
		servers := s.servers.Get(c.Slot.Address)
		if !known && servers != nil {
			// The server may have changed along with the sources.
			evidence := *servers
			// One that passed when it last answered may have got a new certificate since.
			if _, failing := s.alarms[c.Slot.HostPort()]; !failing {
				evidence.Earlier = verify.Answers{}
			}
			v = verifier.Verdict(c.Slot, &evidence)
			if v.Fails() && !s.reading.Precedes(servers) {
				v = verify.Verdict{}
			}
			verdicts[c.Slot.Call()] = v
		}
		calls[i].Verdict, calls[i].unseen = v, servers != nil && servers.Unseen()
	}
}

// standIn gives each call that awaits its probe the stored verdict, if that is of
// the same spec and bundle. So a restart changes no status, and a server
// that was seen to fail does not pass for being silent.
func standIn(calls []Call, obj *v1alpha1.CAInjection, digest string) {
	stored := map[string]verify.Verdict{}
	if obj.Status.ObservedGeneration == obj.Generation && digestOf(obj.Status.Bundle) == digest {
		for _, server := range obj.Status.Servers {
			if server.Reason == v1alpha1.UnavailableReason {
				continue // this verdict is for one APIService, whose own status still reports it
			}
			stored[server.Address] = verify.Verdict{Reason: server.Reason, Message: server.Message, NotAfter: server.NotAfter.Time, Overdue: server.OverdueAt.Time}
		}
	}
	for i, c := range calls {
		earlier := stored[c.Slot.HostPort()]
		silentSinceFailure := c.unseen && earlier.Fails() && earlier.FromServer()
		if c.Reason == "" || silentSinceFailure {
			calls[i].Verdict = cmp.Or(earlier, underWay)
		}
	}
}

// setVerified fills in the condition, status.servers and the summary's rows. It
// returns when time alone changes a verdict, if ever.
func setVerified(obj *v1alpha1.CAInjection, s snapshot, sum summary) (next time.Time) {
	if sum.servesOnlyKeys() {
		obj.Status.Servers = nil
		conditions.Delete(obj, v1alpha1.VerifiedCondition)
		return time.Time{}
	}
	calls := sum.Calls
	standIn(calls, obj, digestOf(s.reading.State.Status()))
	var warning string
	for i, c := range calls {
		var due time.Time
		calls[i].Verdict, due = c.For(c.Target, s.now)
		next, warning = deadline.Earliest(next, due), max(warning, c.Warning)
	}
	slices.SortFunc(calls, func(a, b Call) int {
		return cmp.Or(verify.Compare(a.Reason, b.Reason), a.Target.Ref().Compare(b.Target.Ref()), cmp.Compare(a.Slot.Index, b.Slot.Index))
	})

	servers, rows, alike := map[target.Address]v1alpha1.ServerStatus{}, map[target.Ref]Call{}, 0
	for _, c := range slices.Backward(calls) { // the worst comes last
		servers[c.Slot.Address] = v1alpha1.ServerStatus{
			Address: text.Line(c.Slot.HostPort(), v1alpha1.MaxAddressLength), Reason: c.Reason,
			Message: text.Line(c.Message, v1alpha1.MaxMessageLength), NotAfter: metav1.NewTime(c.NotAfter), OverdueAt: metav1.NewTime(c.Overdue),
		}
		rows[c.Target.Ref()] = c
		if verify.Status(c.Reason) == verify.Status(calls[0].Reason) {
			alike++
		}
		if end := c.NotAfter.Add(time.Second); c.Reason == v1alpha1.CertificateTrustedReason && end.After(s.now) {
			next = deadline.Earliest(next, end)
		}
	}
	listed := slices.SortedFunc(maps.Values(servers), func(a, b v1alpha1.ServerStatus) int {
		return cmp.Or(verify.Compare(a.Reason, b.Reason), cmp.Compare(a.Address, b.Address))
	})
	obj.Status.Servers = dated(listed[:min(len(listed), v1alpha1.MaxListedTargets)], obj.Status.Servers, s.now)
	for i, row := range sum.Targets {
		c := rows[s.kinds.RefOf(row)]
		sum.Targets[i].Verified = c.Reason
		if c.Fails() && row.Message == "" {
			sum.Targets[i].Message = text.Line(c.Describe(), v1alpha1.MaxMessageLength)
		}
	}

	reason, message := v1alpha1.NoEvidenceReason, "This CAInjection serves no slot"
	if len(calls) > 0 {
		reason = calls[0].Reason
		switch reason {
		case v1alpha1.ServersTrustedReason:
			message = fmt.Sprintf("The certificate of each server that answered is trusted, for %s", text.Count(len(calls), "slot"))
			if warning != "" {
				message += ". " + warning
			}
		case v1alpha1.CertificateTrustedReason:
			message = calls[0].Slot.HostPort() + ": " + calls[0].Message
		default:
			message = calls[0].Target.Ref().String() + ": " + calls[0].Describe() + andMore(alike-1, "slot")
		}
	}
	setCondition(obj, v1alpha1.VerifiedCondition, verify.Status(reason), reason, message)
	return next
}

// dated keeps the time of each verdict that stands, so that a probe which finds nothing new writes nothing.
func dated(servers, stored []v1alpha1.ServerStatus, now time.Time) []v1alpha1.ServerStatus {
	for i, server := range servers {
		servers[i].Since = metav1.NewTime(now)
		for _, old := range stored {
			if old.Address == server.Address && old.Reason == server.Reason && old.NotAfter.Equal(&server.NotAfter) && !old.Since.IsZero() {
				servers[i].Since = old.Since
			}
		}
	}
	return servers
}

// servesOnlyKeys reports whether it has slots, and none of them has a server.
func (sum *summary) servesOnlyKeys() bool { return sum.served > 0 && len(sum.Calls) == 0 }

// export records the metrics that no status has.
func (sum *summary) export(key state.Key, now time.Time) {
	verdicts := map[metav1.ConditionStatus]int{metav1.ConditionTrue: 0, metav1.ConditionFalse: 0, metav1.ConditionUnknown: 0}
	for _, c := range sum.Calls {
		verdicts[verify.Status(c.Reason)]++
	}
	if sum.servesOnlyKeys() {
		verdicts = nil
	}
	metrics.Slots(key.ObjectKey, verdicts, len(sum.Reading.State.HeldBack(now)))
	metrics.Overdue(key.ObjectKey, sum.Reading.State.Overdue())
}
