package bundle

import (
	"slices"
	"time"
)

// RenewedCARemedy is for a CA near its end. cert-manager updates the ca.crt beside a certificate only when it reissues that.
const RenewedCARemedy = "if you have already renewed it but a certificate's Secret still has the old ca.crt, add the CA's own Secret as a further source"

// Overdue returns from when a certificate should have been renewed: in the last sixth of its life, but
// no more than notice before its end. Issuers renew with a third left, also what lives only for days.
func Overdue(notBefore, notAfter time.Time, notice time.Duration) time.Time {
	return notAfter.Add(-min(notice, notAfter.Sub(notBefore)/6))
}

// Renews reports whether the bundle has a later certificate of the same name and key, which verifies all that this one does.
func (b Bundle) Renews(c Certificate) bool {
	return slices.ContainsFunc(b.certs, func(other Certificate) bool { return other.identity == c.identity && other.NotAfter.After(c.NotAfter) })
}

// FirstOverdue returns the certificate that is Overdue first, of those that it does not renew, and when. Both are zero for an empty bundle.
func (b Bundle) FirstOverdue(notice time.Duration) (first Certificate, at time.Time) {
	for _, c := range b.certs {
		overdue := Overdue(c.NotBefore, c.NotAfter, notice)
		earliest := at.IsZero() || overdue.Before(at)
		if earliest && !b.Renews(c) {
			first, at = c, overdue
		}
	}
	return first, at
}
