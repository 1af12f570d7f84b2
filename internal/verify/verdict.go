package verify

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// reasons has the worst first.
var reasons = []string{
	v1alpha1.UnknownAuthorityReason, v1alpha1.CertificateExpiredReason, v1alpha1.NameMismatchReason, v1alpha1.HandshakeFailedReason, v1alpha1.NoServerReason,
	v1alpha1.EndpointRefusesReason, v1alpha1.UnavailableReason,
	v1alpha1.NoEvidenceReason, v1alpha1.CertificateTrustedReason, v1alpha1.ServersTrustedReason,
}

// Compare orders two reasons of the Verified condition, the worse first.
func Compare(a, b string) int { return cmp.Compare(slices.Index(reasons, a), slices.Index(reasons, b)) }

// Status returns the status that goes with a reason.
func Status(reason string) metav1.ConditionStatus {
	order := Compare(reason, v1alpha1.NoEvidenceReason)
	switch {
	case order > 0:
		return metav1.ConditionTrue
	case order < 0 && slices.Contains(reasons, reason):
		return metav1.ConditionFalse
	}
	return metav1.ConditionUnknown
}

// Verdict is what the evidence says of a slot's calls.
type Verdict struct {
	Reason, Message string
	// NotAfter is when the first of the serving certificates expires, if any was seen, and Overdue from when one should have been renewed.
	NotAfter, Overdue time.Time
	// Warning is the part of the message that tells of a failure which is still to come.
	Warning string
}

// Fails reports whether the evidence shows that calls fail.
func (v Verdict) Fails() bool { return Status(v.Reason) == metav1.ConditionFalse }

// unavailableFor lets the API server try again after a change.
const unavailableFor = 10 * time.Second

// For adds what the API server says of a target, if there is no other cause. It also returns when that is to count, if ever.
func (v Verdict) For(t *target.Target, now time.Time) (Verdict, time.Time) {
	due := t.Unavailable.Since.Add(unavailableFor)
	switch {
	case t.Unavailable.Since.IsZero(), v.Fails():
		return v, time.Time{}
	case now.Before(due):
		return v, due
	}
	v.Reason, v.Message = v1alpha1.UnavailableReason, "the API server finds it unavailable ("+t.Unavailable.Message+"); check its server, and any firewall in front of the server"
	return v, time.Time{}
}

// verdict ends in a remedy. If better is set, it replaces the usual remedy.
func (p path) verdict(name, verb, better string) Verdict {
	leaf, err := p.leaf(), p.err
	overdue := bundle.Overdue(leaf.NotBefore, leaf.NotAfter, bundle.AlertNotice)
	verdict := func(reason, remedy, format string, args ...any) Verdict {
		message := p.From + " " + verb + " a certificate " + fmt.Sprintf(format, args...)
		if remedy != "" {
			message += "; " + cmp.Or(better, remedy)
		}
		return Verdict{Reason: reason, Message: message, NotAfter: leaf.NotAfter, Overdue: overdue}
	}
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	issuedBy := text.Line(cmp.Or(leaf.Issuer.String(), "an issuer without a name"), 100)
	switch {
	case err == nil:
		return verdict(v1alpha1.ServersTrustedReason, "", `from "%s", which is trusted`, issuedBy)
	case isInvalid && invalid.Reason == x509.Expired:
		return verdict(v1alpha1.CertificateExpiredReason, p.remedyForTime(invalid.Cert), `in whose chain "%s" is valid only from %s to %s`, text.Line(bundle.NameOf(invalid.Cert), 100),
			invalid.Cert.NotBefore.UTC().Format(time.RFC3339), invalid.Cert.NotAfter.UTC().Format(time.RFC3339))
	case wrongName:
		names := slices.Clone(leaf.DNSNames)
		for _, ip := range leaf.IPAddresses {
			names = append(names, ip.String())
		}
		return verdict(v1alpha1.NameMismatchReason, "reissue it for "+name+", as a subject alternative name", "for %s", cmp.Or(text.Line(text.List(names), 300), "no name"))
	}
	return verdict(v1alpha1.UnknownAuthorityReason, remedyFor(err), `from "%s" that the API server refuses (%s)`, issuedBy, text.Line(err.Error(), 300))
}

func (r Refusal) verdict() Verdict {
	return Verdict{Reason: v1alpha1.HandshakeFailedReason, Message: r.From + " " + r.Cause}
}

// FromServer reports whether a verdict, which may be a stored one, rests on an answer of the server.
func (v Verdict) FromServer() bool { return strings.HasPrefix(v.Message, EndpointPrefix) }

// EndpointPrefix begins the From of each answer.
const EndpointPrefix = "endpoint "
