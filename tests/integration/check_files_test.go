package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// problemsIn checks manifests, and returns "problem kind webhook" for each finding.
func problemsIn(s *kit.Scenario, kubeconfig, manifests string, code int, args ...string) (problems []string) {
	s.T.Helper()
	result := s.Cagraft(kubeconfig, kit.Docs(manifests, s.Service()), slices.Concat([]string{"check", "-f", "-", "-o", "json"}, args)...)
	s.Expect(result.Code).To(Equal(code), result.Stdout+result.Stderr)
	var report check.Report
	s.Expect(json.Unmarshal([]byte(result.Stdout), &report)).To(Succeed())
	for _, f := range report.Findings {
		short, _, _ := strings.Cut(f.Webhook, ".")
		problems = append(problems, strings.TrimSpace(string(f.Problem)+" "+target.BuiltIn.Named(f.Kind).Short+" "+short))
	}
	return problems
}

func TestCheckReadsManifestsWithoutACluster(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	hook := func(name, value string) string { return s.Webhook(name, s.WithBundle(value).ViaService("/admit")) }
	manifests := kit.Docs(
		s.Webhooks(target.Validating, "bare")+hook("newline", "\n")+hook("empty", "")+hook("own", s.CA.PEM())+s.Webhook("public", s.ViaURL("/admit")),
		kit.WithMetadata(s.WithBundle(s.CA.PEM()).Target(target.CRD), s.InjectorAnnotation()))

	s.Expect(problemsIn(s, "", manifests, 0)).To(ConsistOf("Placeholder crd", "NotInjected validating bare", "Placeholder validating newline"))
	s.Expect(problemsIn(s, "", kit.Docs(manifests, s.Injection()), 1, "--strict", "--deployer=helm")).To(ConsistOf(
		"Placeholder crd", "Placeholder validating newline", "Placeholder validating empty", "Placeholder validating own"))

	s.Expect(problemsIn(s, "", kit.Docs(s.Targets(), s.Injection()), 0, "--strict")).To(BeEmpty())
	s.Expect(problemsIn(s, "", kit.Docs(s.Targets(), strings.Replace(s.Injection(), "  namespace: "+s.Namespace+"\n", "", 1)), 0, "--strict")).To(BeEmpty())
	s.Expect(problemsIn(s, "", kit.Docs(s.Target(target.APIService), s.Injection("suspend: true")), 0)).To(ConsistOf("NotInjected apiservice"))
}

func TestCheckTriesManifestsOnTheCluster(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.DeployAs("operator", s.Target(target.Mutating))
	s.Deploy(fromFlux(s.Target(target.Validating)), fromFlux(s.Target(target.Mutating)), s.Injection(),
		kit.WithMetadata(fromFlux(s.Target(target.CRD)), "annotations: {kustomize.toolkit.fluxcd.io/force: enabled}"))
	s.Overwrite(target.CRD, "injector", s.CA.PEM())
	proxy, kubeconfig := s.Proxied(s.Cluster.Config)
	release := kit.Docs(s.CRD(""), s.Webhooks(target.Validating, "a"), s.Webhooks(target.Mutating, "a", "b"), s.Part(1).Target(target.Validating))

	s.Expect(problemsIn(s, kubeconfig, release, 1, "--live")).To(HaveExactElements("Rejected crd", "LeftInPlace mutating c"))
	s.Expect(s.Cagraft(kubeconfig, release, "check", "-f", "-", "--live").Stdout).To(And(ContainSubstring("DATA LOSS"), ContainSubstring("claimed by injector")))
	s.Expect(proxy.Requests(kit.Request.IsWrite)).To(BeEmpty())

	s.Expect(s.Check("--fix").Code).To(BeZero())
	s.Expect(problemsIn(s, kubeconfig, release, 0, "--live", "--strict")).To(BeEmpty())
	s.Deploy(release)
	s.Expect(s.Slots(target.Mutating)).To(HaveLen(2))
}

func TestCheckDoesNotGuessHowAManifestIsDeployed(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Kubectl(s.Target(target.Validating), "create", "-f", "-")

	s.Expect(s.Cagraft(s.Cluster.Kubeconfig, s.Webhooks(target.Validating), "check", "-f", "-", "--live")).To(And(
		HaveField("Code", 2), HaveField("Stderr", ContainSubstring("kubectl-create deploys it without server-side apply"))))
}

func TestCheckAppliesAsTheDeployerWould(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	live := func(manifests string, code int, args ...string) []string {
		return problemsIn(s, s.Cluster.Kubeconfig, kit.Docs(manifests, s.Injection()), code, append(args, "--live")...)
	}
	s.Deploy(fromFlux(s.Target(target.CRD)), fromFlux(s.Target(target.Mutating)))
	s.Overwrite(target.CRD, "injector", s.CA.PEM())
	s.Overwrite(target.Mutating, "injector", s.CA.PEM())
	s.Expect(live(s.CRD(""), 1)).To(ConsistOf("Rejected crd"))
	for _, annotation := range []string{"ssa: IfNotPresent", "ssa: Ignore", "reconcile: disabled"} {
		s.Expect(live(kit.WithMetadata(s.CRD(""), "annotations: {kustomize.toolkit.fluxcd.io/"+annotation+"}"), 0)).To(BeEmpty(), annotation)
	}
	s.Expect(live(s.WithBundle("").Target(target.Mutating)+"    unknown: field\n", 0)).To(BeEmpty())

	for deployer, code := range map[string]int{"helm": 1, "kubectl": 1, "helm-controller": 0} {
		app := s.For(s.Part(len(deployer)))
		app.DeployAs(deployer, app.WithBundle("\n").Target(target.Validating))
		app.Overwrite(target.Validating, "injector", s.CA.PEM())
		s.Expect(slices.Contains(live(app.WithBundle("\n").Target(target.Validating), code), "Rejected validating")).To(Equal(code == 1), deployer)
	}
}
