package verify

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/text"
)

// reasons has the worst first.
var reasons = []string{
	v1alpha1.UnknownAuthorityReason, v1alpha1.CertificateExpiredReason, v1alpha1.NameMismatchReason,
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

// Verdict says whether calls pass.
type Verdict struct {
	Reason, Message string
	// NotAfter is when the first of the serving certificates expires, if any was seen.
	NotAfter time.Time
}

// Fails reports whether the evidence shows that calls fail.
func (v Verdict) Fails() bool { return Status(v.Reason) == metav1.ConditionFalse }

func (p path) verdict(name, verb string) Verdict {
	leaf, err := p.leaf(), p.err
	verdict := func(reason, format string, args ...any) Verdict {
		return Verdict{reason, p.From + " " + verb + " a certificate " + fmt.Sprintf(format, args...), leaf.NotAfter}
	}
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	issuer := text.Line(leaf.Issuer.String(), 100)
	switch {
	case err == nil:
		return verdict(v1alpha1.ServersTrustedReason, `from "%s", which is trusted`, issuer)
	case isInvalid && invalid.Reason == x509.Expired:
		remedy := "renew it, and restart the server if it does not reload"
		if p.at.Before(invalid.Cert.NotBefore) {
			remedy = "correct the clock of its issuer"
		}
		return verdict(v1alpha1.CertificateExpiredReason, `whose "%s" is valid only from %s to %s; %s`, text.Line(invalid.Cert.Subject.String(), 100),
			invalid.Cert.NotBefore.UTC().Format(time.RFC3339), invalid.Cert.NotAfter.UTC().Format(time.RFC3339), remedy)
	case wrongName:
		names := slices.Clone(leaf.DNSNames)
		for _, ip := range leaf.IPAddresses {
			names = append(names, ip.String())
		}
		return verdict(v1alpha1.NameMismatchReason, "for %s; reissue it for %s", cmp.Or(text.Line(text.List(names), 300), "no name"), name)
	case isInvalid:
		return verdict(v1alpha1.UnknownAuthorityReason, `from "%s" that the API server refuses (%s); reissue it as a serving certificate`, issuer, text.Line(err.Error(), 200))
	}
	return verdict(v1alpha1.UnknownAuthorityReason, `from "%s", to which no CA in the caBundle leads; `+
		"make that CA a source, or have the server use a certificate from one that is, and restart it if it does not reload", issuer)
}
