package verify

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

const hook = "hook.team.svc"

var ca, other = testcert.NewCA("ours"), testcert.NewCA("other")

func chain(from string, certs ...testcert.Cert) Chain {
	var certificates []*x509.Certificate
	for _, c := range certs {
		certificates = append(certificates, c.Certificate)
	}
	return Chain{From: from, certificates: certificates}
}

func serving(certs ...testcert.Cert) *Servers {
	servers := &Servers{Began: time.Now()}
	for i, c := range certs {
		servers.Chains = append(servers.Chains, chain(fmt.Sprint("endpoint ", i), c))
	}
	return servers
}

func slotWith(pem string) target.Slot { return testtarget.Webhooks(pem).Slots[0] }

func TestTheWorstEndpointDecides(t *testing.T) {
	good, expired := ca.Issue(hook), ca.IssueUntil(time.Now().Add(-time.Hour), hook)
	intermediate := ca.Intermediate("intermediate")
	for name, test := range map[string]struct {
		servers         *Servers
		reason, message string
	}{
		"all are good":         {serving(good, good), v1alpha1.ServersTrustedReason, "the certificate of 2 endpoints is trusted"},
		"one has another CA":   {serving(good, other.Issue(hook)), v1alpha1.UnknownAuthorityReason, `endpoint 1 serves a certificate from "CN=other"`},
		"one has expired":      {serving(expired, good), v1alpha1.CertificateExpiredReason, "renew it"},
		"one has another name": {serving(good, ca.Issue("wrong")), v1alpha1.NameMismatchReason, "for wrong, 127.0.0.1; reissue it for " + hook},
		"two faults":           {serving(expired, other.Issue(hook)), v1alpha1.UnknownAuthorityReason, "make that CA a source"},
		"no intermediate":      {serving(intermediate.Issue(hook)), v1alpha1.UnknownAuthorityReason, "CN=intermediate"},
		"with the intermediate": {
			&Servers{Began: time.Now(), Answers: Answers{Chains: []Chain{chain("endpoint", intermediate.Issue(hook), intermediate)}}}, v1alpha1.ServersTrustedReason, "is trusted",
		},
		"a further one is silent": {
			&Servers{Began: time.Now(), Answers: serving(good).Answers, Silence: "one gave no answer"}, v1alpha1.ServersTrustedReason, "but one gave no answer",
		},
		"it has expired since the probe": {
			&Servers{Began: time.Now().Add(-2 * time.Hour), Answers: serving(expired).Answers}, v1alpha1.ServersTrustedReason, "is trusted",
		},
		"it is not valid yet": {
			&Servers{Began: good.NotBefore.Add(-time.Hour), Answers: serving(good).Answers}, v1alpha1.CertificateExpiredReason, "correct the clock",
		},
		"it was issued by a clock that is a little ahead": {
			&Servers{Began: good.NotBefore.Add(-time.Second), Answers: serving(good).Answers}, v1alpha1.ServersTrustedReason, "is trusted",
		},
	} {
		verdict := Verifier{Now: time.Now()}.Verdict(slotWith(ca.PEM()), test.servers)
		NewWithT(t).Expect(verdict).To(And(HaveField("Reason", test.reason), HaveField("Message", ContainSubstring(test.message))), name)
	}
}

func TestAStoredCertificateCountsOnlyAgainstTheSlotThatItWasMeantFor(t *testing.T) {
	good, stranger := ca.Issue(hook), ca.Issue("stranger")
	for name, test := range map[string]struct {
		stored []testcert.Cert
		names  int
		called []string
		want   string
	}{
		"none":                          {nil, 1, nil, v1alpha1.NoEvidenceReason},
		"one of two is good":            {[]testcert.Cert{other.Issue(hook), good}, 1, nil, v1alpha1.CertificateTrustedReason},
		"it has the name":               {[]testcert.Cert{other.Issue(hook)}, 2, nil, v1alpha1.UnknownAuthorityReason},
		"it is a CA":                    {[]testcert.Cert{other}, 1, nil, v1alpha1.NoEvidenceReason},
		"nothing calls its name":        {[]testcert.Cert{stranger}, 1, []string{hook}, v1alpha1.NameMismatchReason},
		"another slot calls its name":   {[]testcert.Cert{stranger}, 1, []string{hook, "stranger"}, v1alpha1.NoEvidenceReason},
		"the injection has two servers": {[]testcert.Cert{stranger}, 2, nil, v1alpha1.NoEvidenceReason},
	} {
		verifier := Verifier{Names: test.names, Called: slices.Values(test.called), Now: time.Now()}
		for _, c := range test.stored {
			verifier.Stored = append(verifier.Stored, chain("Secret", c))
		}
		NewWithT(t).Expect(verifier.Verdict(slotWith(ca.PEM()), &Servers{Silence: "probes are off"}).Reason).To(Equal(test.want), name)
	}
}

func TestOnlyAURLWithoutABundleIsLeftToTheSystemRoots(t *testing.T) {
	g, verifier := NewWithT(t), Verifier{Now: time.Now()}
	url := testtarget.Parse("kind: ValidatingWebhookConfiguration\nwebhooks: [{name: a, clientConfig: {url: 'https://example.com'}}]").Slots[0]

	g.Expect(verifier.Verdict(url, serving(ca.Issue("example.com"))).Reason).To(Equal(v1alpha1.NoEvidenceReason))
	g.Expect(verifier.Verdict(slotWith(""), serving(ca.Issue(hook))).Reason).To(Equal(v1alpha1.UnknownAuthorityReason))
}

func TestWhoNeedsAnEarlierCA(t *testing.T) {
	current, _ := bundle.Trusted(ca.PEM())
	earlier, _ := bundle.Trusted(other.PEM())
	fingerprint := bundle.Fingerprint(other.Certificate)
	verifier := Verifier{Stored: []Chain{chain("Secret", other.Issue(hook))}, Now: time.Now()}
	for name, test := range map[string]struct {
		servers *Servers
		want    map[string]string
	}{
		"one endpoint is stale":       {serving(ca.Issue(hook), other.Issue(hook)), map[string]string{fingerprint: hook + ":443"}},
		"all have moved":              {serving(ca.Issue(hook)), map[string]string{}},
		"its calls fail with it too":  {serving(other.Issue("wrong")), map[string]string{}},
		"the Secret stands in for it": {serving(), map[string]string{fingerprint: "Secret"}},
	} {
		NewWithT(t).Expect(verifier.Needs(slotWith(ca.PEM()), test.servers, current, earlier)).To(Equal(test.want), name)
	}
}

func TestStatus(t *testing.T) {
	for reason, want := range map[string]metav1.ConditionStatus{
		v1alpha1.ServersTrustedReason: metav1.ConditionTrue, v1alpha1.CertificateTrustedReason: metav1.ConditionTrue,
		v1alpha1.UnknownAuthorityReason: metav1.ConditionFalse, v1alpha1.CertificateExpiredReason: metav1.ConditionFalse, v1alpha1.NameMismatchReason: metav1.ConditionFalse,
		v1alpha1.NoEvidenceReason: metav1.ConditionUnknown, "OfALaterRelease": metav1.ConditionUnknown,
	} {
		NewWithT(t).Expect(Status(reason)).To(Equal(want), reason)
	}
}

func TestTheRemedyFitsTheCause(t *testing.T) {
	good, intermediate := ca.Issue(hook), ca.Intermediate("intermediate")
	weak := *good.Certificate
	weak.SignatureAlgorithm = x509.ECDSAWithSHA1
	for _, test := range []struct {
		root          testcert.Cert
		served        []testcert.Cert
		cause, remedy string
	}{
		{other, []testcert.Cert{good}, "unknown authority", "make that CA a source"},
		{testcert.NewCA("ours").Renewed(func(c *x509.Certificate) { c.SubjectKeyId = ca.SubjectKeyId }), []testcert.Cert{good}, "verification failure", "has another key"},
		{ca, []testcert.Cert{{Certificate: &weak}}, "insecure algorithm", "SHA-256"},
		{ca.Renewed(func(c *x509.Certificate) { c.IsCA, c.MaxPathLen = false, 0 }), []testcert.Cert{good}, "cannot sign", "CA:TRUE"},
		{ca.Renewed(func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageDigitalSignature }), []testcert.Cert{good}, "cannot sign", "certSign"},
		{ca.Renewed(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.com"} }), []testcert.Cert{good}, "for this name", "name constraints"},
		{ca.Renewed(func(c *x509.Certificate) { c.MaxPathLen, c.MaxPathLenZero = 0, true }), []testcert.Cert{intermediate.Issue(hook), intermediate}, "too many", "path length"},
		{ca.Renewed(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }), []testcert.Cert{good}, "CN=ours", "the CA's own Secret"},
		{ca, []testcert.Cert{ca.IssueOdd(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }, hook)}, "key usage", "serverAuth"},
		{ca, []testcert.Cert{ca.IssueOdd(func(c *x509.Certificate) {
			c.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 999}, Critical: true}}
		}, hook)},
			"unhandled critical", "without that extension"},
		{ca, []testcert.Cert{ca.IssueOdd(func(c *x509.Certificate) { c.Subject.CommonName, c.IPAddresses = hook, nil })}, "for no name", "subject alternative name"},
	} {
		servers := &Servers{Began: time.Now(), Answers: Answers{Chains: []Chain{chain("endpoint", test.served...)}}}
		NewWithT(t).Expect(Verifier{}.Verdict(slotWith(test.root.PEM()), servers).Message).To(MatchRegexp(test.cause + ".*" + test.remedy))
	}
}

func TestSilenceMendsNothing(t *testing.T) {
	wrong, good := other.Issue(hook), ca.Issue(hook)
	unreachable := func(servers *Servers, endpoints ...string) *Servers {
		servers.Unreachable = endpoints
		return servers
	}
	refusing := func() *Servers { return &Servers{Answers: Answers{Refusals: []Refusal{{"endpoint 0", "speaks HTTP"}}}} }
	for name, test := range map[string]struct {
		probes []*Servers
		want   string
	}{
		"a wrong one falls silent":       {[]*Servers{serving(wrong), serving(), serving()}, v1alpha1.UnknownAuthorityReason},
		"one that refuses does":          {[]*Servers{refusing(), serving()}, v1alpha1.HandshakeFailedReason},
		"its successor never answers":    {[]*Servers{serving(wrong), {Absence: "no pod"}, serving()}, v1alpha1.UnknownAuthorityReason},
		"it is silent beside a good one": {[]*Servers{serving(good, wrong), unreachable(serving(good), "endpoint 1")}, v1alpha1.UnknownAuthorityReason},
		"it has gone beside a good one":  {[]*Servers{serving(good, wrong), serving(good)}, v1alpha1.ServersTrustedReason},
		"it was mended before":           {[]*Servers{serving(wrong), serving(good), serving()}, v1alpha1.CertificateTrustedReason},
		"none has ever answered":         {[]*Servers{{Absence: "no pod"}, serving()}, v1alpha1.CertificateTrustedReason},
	} {
		var last *Servers
		for _, probe := range test.probes {
			probe.Remember(last)
			last = probe
		}
		verifier := Verifier{Stored: []Chain{chain("Secret", good)}, Now: time.Now()}
		NewWithT(t).Expect(verifier.Verdict(slotWith(ca.PEM()), last).Reason).To(Equal(test.want), name)
	}
}
