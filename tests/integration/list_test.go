package integration

import (
	"crypto/x509"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/list"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

func listed(s *kit.Scenario, args ...string) kit.Result {
	return s.Cagraft(s.Cluster.Kubeconfig, "", slices.Concat([]string{"list", "-l", "app=" + s.Name}, args)...)
}

func TestList(t *testing.T) {
	t.Parallel()
	s, other := suite.New(t), testcert.NewCA("other")
	leaf := s.CA.IssueUntil(time.Now().Add(48*time.Hour), s.DNSName())
	s.ServeWebhook().Serve(leaf.TLS())
	s.Deploy(s.Target(target.CRD), s.WithBundle(other.PEM()).WithService("typo").Webhooks(target.Mutating, "b"), s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason)

	s.Expect(strings.Split(strings.TrimSpace(listed(s).Stdout), "\n")).To(HaveExactElements(
		MatchRegexp(`^TARGET +SLOT +SERVER +SERVED BY +VERDICT +EXPIRES$`),
		MatchRegexp(`^mutating/%s +%s +typo\..* +- +NoServer +%s$`, s.Name, kit.Hook("b"), other.NotAfter.UTC().Format(time.DateOnly)),
		MatchRegexp(`^crd/\S+ +- +%s:%d +%s/main +ServersTrusted +%s$`, s.DNSName(), s.Port, s.Namespace, leaf.NotAfter.UTC().Format(time.DateOnly))))
	s.Expect(listed(s, "-o", "wide", "--kind=crd").Stdout).To(MatchRegexp(`MESSAGE\ncrd/.* 1 +unguarded +- +the certificate of 1 endpoint is trusted\n$`))
	s.Expect(listed(s, "-o", "yaml", "--name="+s.Name).Stdout).To(And(ContainSubstring("reason: NoServer"), Not(ContainSubstring("ServersTrusted"))))

	s.Deploy(s.WithService("unserved").Service(), s.WithService("unserved").Webhooks(target.Validating, "a"))
	s.Expect(listed(s).Stdout).To(MatchRegexp(`EXPIRES\nvalidating/.* MissingBundle +-\n`))

	file := filepath.Join(t.TempDir(), "ca.crt")
	for form, content := range map[string]string{
		"PEM": other.PEM(), "DER": string(other.Raw), "base64": testtarget.Encode(other.PEM()), "from Windows": "\ufeff" + strings.ReplaceAll(other.PEM(), "\n", "\r\n"),
		"an earlier one with that key": other.Renewed(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }).PEM(),
	} {
		var report list.Report
		s.Expect(os.WriteFile(file, []byte(content), 0o600)).To(Succeed())
		s.Expect(json.Unmarshal([]byte(listed(s, "-o=json", "--trusting="+file).Stdout), &report)).To(Succeed(), form)
		s.Expect(report.Slots).To(ConsistOf(HaveField("Kind", target.Mutating.Name)), form)
	}
	s.Expect(os.WriteFile(file, []byte(testcert.NewCA("unknown").PEM()), 0o600)).To(Succeed())
	s.Expect(listed(s, "--trusting="+file)).To(Equal(kit.Result{Stderr: "No caBundle matches.\n"}))
	s.Expect(os.WriteFile(file, []byte(other.KeyPEM()), 0o600)).To(Succeed())
	for _, flag := range []string{"--trusting=" + file, "--trusting=", "-o=xml", "--kind=pod"} {
		s.Expect(listed(s, flag)).To(And(HaveField("Code", 2), HaveField("Stdout", ""), HaveField("Stderr", Not(ContainSubstring("BEGIN")))), flag)
	}
}

func TestExplainTakesWhatTheErrorOfAConversionHas(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.CRD), s.Webhooks(target.Validating, "a"))
	crd, webhook := HaveField("Kind", target.CRD.Name), HaveField("Kind", target.Validating.Name)
	for _, subject := range []string{"Widget." + s.Group(), s.Group() + "/v1", s.Group() + "/v1, Kind=Widget"} {
		s.Expect(explained(s, subject).Slots).To(ConsistOf(crd), subject)
	}
	for _, subject := range []string{s.DNSName(), s.DNSName() + ":1", `"https://` + s.DNSName() + `:1/convert?timeout=30s":`} {
		s.Expect(explained(s, subject).Slots).To(ConsistOf(crd, webhook), subject)
	}
}
