package rotation

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// MaxUsers limits the users that are listed for one certificate.
const MaxUsers = 8

// Use is the evidence of which retired certificates are still needed. A user is
// a server's address, or a Secret with a serving certificate. A nil Use leaves
// all to the timer.
type Use struct {
	// Users has the users of each certificate, by its fingerprint.
	Users map[string]sets.Set[string]
	// Needed has the addresses whose servers need each certificate, by its fingerprint.
	Needed map[string]sets.Set[string]
	// Answered has the addresses at which every endpoint answered. Silent has the addresses that may still answer.
	Answered, Silent sets.Set[string]
	// Asked has the time of the probe for each address in Answered.
	Asked map[string]time.Time
	// Unprobed is set until each address has been tried once.
	Unprobed bool
	// Indirect is set if some address presented no certificate, so that only a Secret can show what it serves. Unread is
	// set if some Secrets or targets could not be read.
	Indirect, Unread bool
}

// Apply returns the certificate with its users brought up to date.
func (u *Use) Apply(r Retired, now time.Time) Retired {
	if u == nil {
		return Retired{Certificate: r.Certificate, At: r.At}
	}
	users, unseen := u.Users[r.Fingerprint].Clone(), false
	evidenceIncomplete := u.Unprobed || u.Unread
	for _, user := range r.UsedBy {
		switch {
		case users.Has(user):
		case u.Silent.Has(user):
			users.Insert(user) // a missed probe does not show that the server has changed its certificate
		case evidenceIncomplete && !u.Answered.Has(user):
			users.Insert(user)
		case !u.Answered.Has(user):
			unseen = true
		}
	}
	// A full list may have left out any server, so one that is silent has yet to show that it has moved.
	if len(r.UsedBy) == MaxUsers {
		users = users.Union(u.Silent)
	}
	// A renewed Secret says nothing of when its server reloads, so the overlap starts again.
	reliesOnOverlap := len(users) == 0 || u.Indirect
	if unseen && reliesOnOverlap {
		r = Retire(r.Certificate, now)
	}
	r.UsedBy, r.unprobed = nil, u.Unprobed
	if len(users) > 0 {
		r.UsedBy = sets.List(users)[:min(len(users), MaxUsers)]
	}
	return r
}

// needers returns the addresses whose servers need an adopted certificate. A server that misses a probe is assumed to
// need it still.
func (u *Use) needers(entry adopted) sets.Set[string] {
	if u == nil {
		return entry.neededBy
	}
	return entry.neededBy.Difference(u.Answered).Union(u.Needed[entry.Fingerprint])
}

// disproves reports whether each endpoint of an address has answered since a certificate was adopted, and none needs it.
func (u *Use) disproves(entry adopted, address string) bool {
	since := entry.At.Add(-time.Second) // At is rounded up
	return u != nil && !u.Unread && !entry.neededBy.Has(address) && !u.Asked[address].Before(since)
}

// Evidence is what is known of an injection's servers.
type Evidence struct {
	Verifier verify.Verifier
	// Servers returns the latest probe of an address, or nil.
	Servers func(target.Address) *verify.Servers
}

// Use finds out which CAs, beside the current ones, the servers of the slots still need.
func (e Evidence) Use(slots []Slot, current, earlier bundle.Bundle) *Use {
	use := &Use{Users: map[string]sets.Set[string]{}, Needed: map[string]sets.Set[string]{}, Answered: sets.New[string](), Silent: sets.New[string](), Asked: map[string]time.Time{}}
	seen := sets.New[target.Call]()
	for _, slot := range slots {
		if seen.Has(slot.Call()) {
			continue
		}
		seen.Insert(slot.Call())
		probed := e.Servers(slot.Address)
		switch {
		case probed == nil:
			use.Unprobed = true
			use.Silent.Insert(slot.HostPort())
			continue
		case probed.Silence == "" && !probed.Unready:
			use.Answered.Insert(slot.HostPort())
			use.Asked[slot.HostPort()] = probed.Began
		case !probed.Off:
			use.Silent.Insert(slot.HostPort())
		}
		use.Indirect = use.Indirect || len(probed.Chains) == 0
		for ca, user := range e.Verifier.Needs(slot.Slot, probed, current, earlier) {
			if use.Users[ca] == nil {
				use.Users[ca], use.Needed[ca] = sets.New[string](), sets.New[string]()
			}
			use.Users[ca].Insert(user)
			if slot.ServerName() != "" && len(slot.HostPort()) <= v1alpha1.MaxAddressLength {
				use.Needed[ca].Insert(slot.HostPort())
			}
		}
	}
	return use
}
