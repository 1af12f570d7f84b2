package issuer

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/deadline"
)

// nameGrace is how long a name stays after its last slot has gone.
const nameGrace = time.Hour

// Canonical returns an IP address as a certificate gives it back, and any other name as it is.
func Canonical(name string) string {
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.Unmap().WithZone("").String()
	}
	return name
}

// SlotNames maps each name that slots have called to the time when the last slot stopped calling it. The time is zero
// while a slot still calls the name. Names are remembered so that a hook which recreates a target does not remove a
// name from the certificate.
type SlotNames map[string]time.Time

// Next returns the names to keep, given the names that slots call now. A nil receiver stands for a new process, which
// knows only the names in the certificate. Next also returns when the next name is dropped, or zero.
func (n SlotNames) Next(called, certified []string, now time.Time) (next SlotNames, nameGoes time.Time) {
	next = SlotNames{}
	if n == nil {
		n = SlotNames{}
		for _, name := range certified {
			n[name] = time.Time{}
		}
	}
	present := sets.New(called...)
	for name, since := range n {
		if since.IsZero() {
			since = now
		}
		if end := since.Add(nameGrace); !present.Has(name) && end.After(now) {
			next[name] = since
			nameGoes = deadline.Earliest(nameGoes, end)
		}
	}
	for name := range present {
		next[name] = time.Time{}
	}
	return next, nameGoes
}
