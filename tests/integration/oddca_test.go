package integration

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
)

// The API server is the judge: cagraft keeps a CA exactly where that trusts it.
func TestACAThatOnlyAnOlderGoTakes(t *testing.T) {
	t.Parallel()
	critical := func(id asn1.ObjectIdentifier, value string) func(*x509.Certificate) {
		return func(c *x509.Certificate) {
			c.ExtraExtensions = []pkix.Extension{{Id: id, Critical: true, Value: []byte(value)}}
		}
	}
	for name, ca := range map[string]testcert.Cert{
		"a negative serial number":       testcert.NewCAWithNegativeSerial("odd"),
		"a critical subject key ID":      testcert.NewOddCA("odd", critical(asn1.ObjectIdentifier{2, 5, 29, 14}, "\x04\x01a")),
		"a critical authority key ID":    testcert.NewOddCA("odd", critical(asn1.ObjectIdentifier{2, 5, 29, 35}, "\x30\x03\x80\x01a")),
		"critical authority information": testcert.NewOddCA("odd", critical(asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 1}, "\x30\x00")),
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			webhook := s.ServeWebhook()
			webhook.Serve(ca.Issue(s.DNSName()).TLS())
			s.Deploy(s.WithBundle(ca.PEM()).Webhooks(target.Validating, "a"), s.Source(s.CA.PEM()+ca.PEM()), s.Injection())
			s.Eventually(func() bool { return s.Admit() != nil || webhook.Admissions.Load() > 0 }).Should(BeTrue())
			trusted := s.Admit() == nil

			s.Run()
			if trusted {
				s.AwaitReady("2 certificates")
				s.AwaitVerified(v1alpha1.ServersTrustedReason)
				s.Expect(s.Values(target.Validating)).To(ConsistOf(ContainSubstring(ca.PEM())))
				s.Expect(findings(s, 0, "--strict")).To(BeEmpty())
			} else {
				s.AwaitReady("1 certificate", "that the API server cannot use")
				s.AwaitVerified(v1alpha1.UnknownAuthorityReason)
			}
		})
	}
}
