package status

import (
	"maps"
	"slices"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/deadline"
	"cagraft.dev/cagraft/internal/verify"
)

// noServerGrace lets a first install, whose pods wait for cagraft, pass without a warning.
const noServerGrace = 2 * time.Minute

// alarm is a server to which calls fail.
type alarm struct {
	reason string
	since  time.Time
	told   bool
}

// alarms is keyed by address, so that each server makes one event, however many slots call it.
type alarms map[string]alarm

// storedAlarms returns the alarms that an earlier process has raised.
func storedAlarms(obj *v1alpha1.CAInjection, now time.Time) alarms {
	stored, verified := alarms{}, conditions.Get(obj, v1alpha1.VerifiedCondition)
	for _, server := range obj.Status.Servers {
		if verified != nil && verify.Status(server.Reason) == metav1.ConditionFalse {
			a := alarm{reason: server.Reason, since: verified.LastTransitionTime.Time}
			a.told = !a.due().After(now)
			stored[server.Address] = a
		}
	}
	return stored
}

func (a alarm) due() time.Time {
	if a.reason == v1alpha1.NoServerReason || a.reason == v1alpha1.UnavailableReason {
		return a.since.Add(noServerGrace)
	}
	return time.Time{}
}

// next takes calls with the worst first. It returns those to warn of now, and when the next one is due, if ever.
func (earlier alarms) next(calls []Call, now time.Time) (next alarms, warn []Call, again time.Time) {
	next = alarms{}
	for _, c := range calls {
		address := c.Slot.HostPort()
		a, known := earlier[address]
		_, seen := next[address]
		switch {
		case seen:
			continue
		case known && c.Verdict == underWay:
			next[address] = a
			continue
		case !c.Fails():
			continue
		case a.reason != c.Reason:
			a = alarm{reason: c.Reason, since: now}
		}
		if !a.told && !a.due().After(now) {
			warn, a.told = append(warn, c), true
		}
		if !a.told {
			again = deadline.Earliest(again, a.due())
		}
		next[address] = a
	}
	return next, warn, again
}

func (earlier alarms) anyTold() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(earlier)), func(a alarm) bool { return a.told })
}
