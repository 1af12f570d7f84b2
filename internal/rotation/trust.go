package rotation

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"time"

	"cagraft.dev/cagraft/internal/bundle"
)

// Retired is a certificate that has left the sources.
type Retired struct {
	bundle.Certificate

	At time.Time
	// UsedBy lists the servers and Secrets that were last seen to need the certificate.
	UsedBy []string
	// unprobed is set until the probes have shown whether any server needs the certificate.
	unprobed bool
}

// Until is when the certificate is no longer to be trusted, unless it is in use.
func (r Retired) Until(overlap time.Duration) time.Time {
	if end := r.At.Add(overlap); end.Before(r.NotAfter) {
		return end
	}
	return r.NotAfter
}

// Lasts reports whether the certificate is still to be trusted.
func (r Retired) Lasts(overlap time.Duration, now time.Time) bool {
	expired := !now.Before(r.NotAfter)
	if expired || overlap <= 0 {
		return false
	}
	withinOverlap := now.Before(r.Until(overlap))
	mayBeInUse := len(r.UsedBy) > 0 || r.unprobed
	return withinOverlap || mayBeInUse
}

// Unprobed reports whether it is still to be seen who uses the certificate.
func (r Retired) Unprobed() bool { return r.unprobed }

// MayBeUsedBy reports whether the server at an address may use the certificate. That is also assumed if UsedBy names
// a Secret, which any server may mount, or if UsedBy is full and may have left the server out.
func (r Retired) MayBeUsedBy(address string) bool {
	return len(r.UsedBy) == MaxUsers || slices.ContainsFunc(r.UsedBy, func(user string) bool {
		_, _, notAnAddress := net.SplitHostPort(user)
		return user == address || notAnAddress != nil
	})
}

// Compare orders certificates by how important they are to keep: first those in use, and then the most recently retired.
func (r Retired) Compare(other Retired) int {
	return cmp.Or(cmp.Compare(min(len(other.UsedBy), 1), min(len(r.UsedBy), 1)), other.At.Compare(r.At), cmp.Compare(r.Fingerprint, other.Fingerprint))
}

// Retire returns the certificate as retired now. The time is rounded up to what
// a status can store, so that a restart neither shortens nor changes it.
func Retire(c bundle.Certificate, now time.Time) Retired {
	c.PEM = strings.Clone(c.PEM) // or it would keep its whole bundle in memory
	return Retired{Certificate: c, At: now.Add(time.Second - 1).Truncate(time.Second)}
}

// Trust is what the sources give, and what they gave not long ago.
type Trust struct {
	Current  bundle.Bundle
	Retiring []Retired
	// Overfull is set if a certificate that is in use, or may be, had no room beside the current ones.
	Overfull bool
}

// Rotate returns the trust once the sources give current. A certificate that
// has left them stays for the overlap, since servers may still be using it.
func (t Trust) Rotate(current bundle.Bundle, overlap time.Duration, use *Use, now time.Time) Trust {
	leaving := slices.Clone(t.Retiring)
	for _, c := range t.Current.Certificates() {
		leaving = append(leaving, Retire(c, now))
	}
	for i, r := range leaving {
		leaving[i] = use.Apply(r, now)
	}
	slices.SortFunc(leaving, Retired.Compare)

	next, size := Trust{Current: current}, len(current.PEM())
	for _, r := range leaving {
		if current.Has(r.Fingerprint) || !r.Lasts(overlap, now) {
			continue
		}
		size += len(r.PEM)
		if size > bundle.MaxSize {
			next.Overfull = len(r.UsedBy) > 0 || r.unprobed
			break
		}
		next.Retiring = append(next.Retiring, r)
	}
	return next
}

// Bundle returns all that is trusted.
func (t Trust) Bundle() bundle.Bundle {
	if len(t.Retiring) == 0 {
		return t.Current
	}
	all := t.Current.Certificates()
	for _, r := range t.Retiring {
		all = append(all, r.Certificate)
	}
	return bundle.New(all...)
}
