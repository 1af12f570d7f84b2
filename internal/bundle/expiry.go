package bundle

import (
	"slices"
	"time"
)

// RenewedCARemedy is the advice for a CA that expires soon. cert-manager updates the ca.crt in a certificate's Secret
// only when it reissues the certificate.
const RenewedCARemedy = "if you have already renewed it but a certificate's Secret still has the old ca.crt, add the CA's own Secret as a further source"

// Overdue returns the time by which a certificate should have been renewed. That is when a sixth of its lifetime is
// left, but no earlier than notice before it expires. Issuers renew when a third is left, even for a certificate that
// lives only for days.
func Overdue(notBefore, notAfter time.Time, notice time.Duration) time.Time {
	return notAfter.Add(-min(notice, notAfter.Sub(notBefore)/6))
}

// Renews reports whether the bundle has a certificate with the same subject and key as c that expires later. Such a
// renewal verifies everything that c does.
func (b Bundle) Renews(c Certificate) bool {
	return slices.ContainsFunc(b.certs, func(other Certificate) bool { return other.identity == c.identity && other.NotAfter.After(c.NotAfter) })
}

// FirstOverdue returns the certificate that becomes Overdue first, and when. It skips certificates whose renewal is
// in the bundle. Both results are zero for an empty bundle.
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
