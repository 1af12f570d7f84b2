package bundle

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// MaxUsers bounds those that are remembered for one certificate.
const MaxUsers = 8

// Use is the evidence of which retired certificates are still needed. A user is
// a server's address, or a Secret with a serving certificate. A nil Use leaves
// all to the timer.
type Use struct {
	// Users has those of each certificate, by its fingerprint.
	Users map[string]sets.Set[string]
	// Answered has the addresses of which each endpoint did, and Silent those that may yet.
	Answered, Silent sets.Set[string]
	// Unprobed is set until each address has been tried once.
	Unprobed bool
	// Indirect is set if only a Secret can speak for some address, and Unread if Secrets or targets were not read.
	Indirect, Unread bool
}

// Apply returns the certificate with its users brought up to date.
func (u *Use) Apply(r Retired, now time.Time) Retired {
	if u == nil {
		return Retired{Certificate: r.Certificate, At: r.At}
	}
	users, unseen := u.Users[r.Fingerprint].Clone(), false
	for _, user := range r.UsedBy {
		switch {
		case users.Has(user):
		case u.Silent.Has(user):
			users.Insert(user) // a server that misses a probe has not moved for that
		case (u.Unprobed || u.Unread) && !u.Answered.Has(user):
			users.Insert(user)
		case !u.Answered.Has(user):
			unseen = true
		}
	}
	// A renewed Secret says nothing of when its server reloads, so the overlap starts again.
	if unseen && (len(users) == 0 || u.Indirect) {
		r = Retire(r.Certificate, now)
	}
	r.UsedBy, r.unprobed = nil, u.Unprobed
	if len(users) > 0 {
		r.UsedBy = sets.List(users)[:min(len(users), MaxUsers)]
	}
	return r
}
