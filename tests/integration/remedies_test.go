package integration

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestCheckOfManifestsKnowsWhoInjects(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	problems := func(manifests ...string) []check.Finding {
		var report check.Report
		s.Expect(json.Unmarshal([]byte(s.Cagraft("", kit.Docs(manifests...), "check", "-f", "-", "-o=json").Stdout), &report)).To(Succeed())
		return report.Findings
	}
	s.Expect(problems(s.Service(), s.Target(target.CRD))).To(ConsistOf(HaveField("Problem", check.NotInjected)))
	s.Expect(problems(s.Service(), s.Target(target.CRD), s.CAInjection("keep", "targets: [{service: widget-webhook}]"))).To(BeEmpty())
	s.Expect(problems(s.CRD(s.Conversion("service: {namespace: default, name: kubernetes}")))).To(ConsistOf(HaveField("Message", ContainSubstring("the API server itself"))))

	release := "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: widgets}\n"
	s.Expect(s.Cagraft("", release, "migrate", "--post-renderer", "-f", "-")).To(And(HaveField("Code", 1), HaveField("Stderr", HavePrefix("Nothing was read"))))
}

func TestAConflictOverAnotherFieldIsNotForTakeOverFrom(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	manifest := s.WithBundle(s.CA.PEM()).Webhooks(target.Validating, "a")
	s.DeployAs("helm", manifest)
	s.Kubectl("", "patch", "validatingwebhookconfiguration", s.Name, "--field-manager=admissionsenforcer", "--type=json", "-p",
		`[{"op": "add", "path": "/webhooks/0/objectSelector/matchLabels/enforced", "value": "yes"}]`)
	result := s.Cagraft(s.Cluster.Kubeconfig, manifest, "check", "-f", "-", "--live", "-o=json")
	s.Expect(result.Stdout).To(And(ContainSubstring("admissionsenforcer"), ContainSubstring("force the conflict"), Not(ContainSubstring("takeOverFrom"))))
}

func TestAnAnnotationIsNotToBeRemovedWithNothingInItsPlace(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(kit.WithMetadata(s.Target(target.CRD), s.InjectorAnnotation()))
	s.Overwrite(target.CRD, kit.Cainjector, s.CA.PEM())
	s.Expect(findings(s, 1)).To(ContainElement(HaveField("Message", And(ContainSubstring("Do not just remove"), Not(ContainSubstring("kubectl annotate"))))))
}

func TestACertificateWithoutASubjectHasAName(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	nameless := s.CA.Renewed(func(c *x509.Certificate) {
		c.Subject, c.RawSubject, c.DNSNames = pkix.Name{}, nil, []string{"hook.example.com"}
	})
	s.Deploy(s.WithBundle(nameless.PEM()).Target(target.APIService))
	s.Expect(explained(s, "apiservice/"+s.Ref(target.APIService).Name).Slots[0].Trusts).To(ConsistOf(HaveField("Subject", "hook.example.com")))
}

func TestASecretOfACustomTypeTakesABundle(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.KeyTarget(target.Secret, "key")+"type: example.com/trust\n", s.Source(s.CA.PEM()), s.Injection("targets: [{kind: Secret, name: key}]"))
	s.Install(target.Secret.Component(), "no-leader-election").Run()
	s.AwaitKey(target.Secret, "key", s.CA.PEM())
}
