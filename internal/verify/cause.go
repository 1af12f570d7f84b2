package verify

import (
	"crypto/x509"
	"slices"
	"strings"

	"cagraft.dev/cagraft/internal/bundle"
)

// cause is one of the ways in which Go's verifier refuses a chain. Most show only in the text of its error.
type cause struct{ sign, remedy string }

// causes is searched in order. The last entry fits any error.
var causes = []cause{
	{"insecure algorithm", "reissue it, and each intermediate, with a SHA-256 signature"},
	{"algorithm unimplemented", "reissue it with a signature by RSA, ECDSA or Ed25519"},
	{"cannot sign this kind of certificate", issuerIsNoCA},
	{"not authorized to sign other certificates", issuerIsNoCA},
	{"not authorized to sign for this name", "have it issued by a CA whose name constraints allow all its names"},
	{"name constraint", "have it issued by a CA whose name constraints allow all its names"},
	{"too many intermediates", "have it issued by a CA that is nearer to the root, or raise the path length limit of the CA"},
	{"key usage", "reissue it, and any CA that limits its extended key usages, with serverAuth"},
	{"unhandled critical extension", "reissue it, or its CA, without that extension marked critical"},
	{"invalid policies", "reissue it with the certificate policies that its CA requires"},
	{"signature check attempts limit", "have the server send only its own chain, and shrink the bundle"},
	{"candidate authority", "a CA of that name is trusted, but has another key; reissue the certificate, or make the CA that signed it a source, " +
		"and restart the server if it does not reload"},
	{"unknown authority", "give the server a certificate from a source's CA or, only if you still trust its present CA, make that CA a source. " +
		"If that CA is an intermediate, have the server send it with its certificate"},
	{"", "reissue it as a serving certificate"},
}

const issuerIsNoCA = "have it issued by a CA whose certificate has CA:TRUE and the key usage certSign"

func remedyFor(err error) string {
	i := slices.IndexFunc(causes, func(c cause) bool { return strings.Contains(err.Error(), c.sign) })
	return causes[i].remedy
}

// remedyForTime is for the certificate of a path that is not valid at its time.
func (p path) remedyForTime(invalid *x509.Certificate) string {
	switch {
	case p.at.Before(invalid.NotBefore):
		return "correct the clock of its issuer"
	case invalid.Equal(p.leaf()):
		return "renew it, and restart the server if it does not reload"
	case slices.ContainsFunc(p.certificates, invalid.Equal):
		return "renew that CA, and have the server send the renewed CA"
	}
	return "renew that CA; " + bundle.RenewedCARemedy
}
