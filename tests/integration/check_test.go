package integration

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func findings(s *kit.Scenario, code int, args ...string) []check.Finding {
	s.T.Helper()
	result := s.Check(append(args, "-o", "json")...)
	s.Expect(result.Code).To(Equal(code), result.Stdout+result.Stderr)
	var report check.Report
	s.Expect(json.Unmarshal([]byte(result.Stdout), &report)).To(Succeed())
	return report.Findings
}

func inState(state check.State, n int) OmegaMatcher {
	return And(HaveLen(n), HaveEach(HaveField("State", state)))
}

// content is all of a target that a fix must leave alone.
func content(s *kit.Scenario, kind *target.Kind) map[string]any {
	live := s.Live(kind).Object
	return map[string]any{"spec": live["spec"], "webhooks": live["webhooks"]}
}

func TestCheckFindsAndFixesBlockingClaims(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(fromFlux(s.Target(target.CRD)), s.Target(target.APIService), s.Target(target.Mutating),
		kit.WithMetadata(s.Target(target.Validating), "annotations: {meta.helm.sh/release-name: widgets, meta.helm.sh/release-namespace: apps}"))
	s.Overwrite(target.CRD, "by-update", s.CA.PEM())
	s.DeployAs("by-apply", s.Injected(target.APIService, s.CA.PEM()), s.Injected(target.Validating, "first"))
	// This leaves by-apply the bare list keys. Claims by Update block no webhook.
	s.Overwrite(target.Validating, "by-update", s.CA.PEM())
	s.Overwrite(target.Mutating, "by-update", s.CA.PEM())
	before := map[*target.Kind]map[string]any{}
	for _, kind := range target.BuiltIn {
		before[kind] = content(s, kind)
	}

	found := findings(s, 1)
	s.Expect(found).To(inState(check.Blocks, 5))
	s.Expect(found).To(ContainElements(
		And(HaveField("Kind", target.CRD.Name), HaveField("Manager", "by-update"), HaveField("DeployedBy", "Kustomization flux-system/widgets")),
		And(HaveField("Webhook", kit.Hook("b")), HaveField("Manager", "by-apply"), HaveField("DeployedBy", "Helm release apps/widgets"))))
	s.Expect(s.Check().Stdout).To(MatchRegexp(`(?s)\nHelm release apps/widgets, claimed by by-apply\n  Blocks +\S+ +validating/\S+ \(3 webhooks\)\n.*\nChecked 4 targets: 5 blocking`))
	s.Expect(s.Check("-o", "yaml").Stdout).To(ContainSubstring("manager: by-update"))
	s.Expect(findings(s, 1, "--kind=CRDs,APIService")).To(HaveLen(2))
	s.Expect(findings(s, 1, "--name=widgets.*")).To(HaveLen(1))

	s.Expect(findings(s, 1, "--fix", "--dry-run")).To(inState(check.WouldFix, 5))
	s.Expect(s.TryDeploy(s.CRD(""))).To(rejectedIf(true))

	s.Expect(findings(s, 0, "--fix")).To(inState(check.Fixed, 5))
	// The APIService has no server, which shows after ten seconds.
	s.Expect(findings(s, 0)).To(HaveEach(HaveField("Problem", BeElementOf(check.UnmanagedBundle, check.Problem(v1alpha1.UnavailableReason)))))
	for _, kind := range target.BuiltIn {
		s.Expect(content(s, kind)).To(Equal(before[kind]))
	}
	s.Deploy(s.CRD(""), s.Webhooks(target.Validating), s.Webhooks(target.Mutating))
}

func TestCheckTakesTheDeployerForNoBlocker(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.For(s.WithBundle(s.CA.PEM())).Targets())
	s.Expect(findings(s, 0, "--strict")).To(BeEmpty())
}

func TestCheckFixesAClaimLeftByCagraft(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.CRD))
	s.DeployAs("cagraft", s.Injected(target.CRD, s.CA.PEM()))

	s.Expect(findings(s, 0, "--fix")).To(inState(check.Fixed, 1))
	s.Deploy(s.CRD(""))
}

func TestCheckSaysWhenTheClaimComesBack(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(kit.WithMetadata(s.Target(target.CRD), s.InjectorAnnotation()), s.Injection())
	s.PlayCainjector(target.CRD)
	command := "annotate customresourcedefinition " + s.Ref(target.CRD).Name + " " + target.InjectFromSecret + "-"

	s.Expect(findings(s, 1)).To(ContainElement(HaveField("Message", ContainSubstring(command))))
	s.Expect(findings(s, 1, "--fix")).To(ContainElement(HaveField("Message", And(ContainSubstring("took its claim back"), ContainSubstring(command)))))

	s.Kubectl("", strings.Fields(command)...)
	s.Delete(s.Injection())
	s.Expect(findings(s, 0, "--fix")).To(inState(check.Fixed, 1))
	s.Deploy(s.CRD(""))
}

func TestCheckWarnsOfBadBundles(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	hook := func(name, value string) string { return s.Webhook(name, s.WithBundle(value).ViaService("/admit")) }
	s.Deploy(s.Webhooks(target.Validating, "missing") + s.Webhook("public", s.ViaURL("/admit")) + hook("good", s.CA.PEM()) +
		hook("placeholder", "\n") + hook("with-key", s.CA.PEM()+s.CA.KeyPEM()) +
		hook("expired", testcert.NewCAUntil("old\n\x1b[2J", time.Now().Add(-time.Hour)).PEM()) +
		hook("expiring", testcert.NewCAUntil("soon", time.Now().Add(24*time.Hour)).PEM()))

	problems := map[string]check.Problem{}
	for _, f := range findings(s, 0) {
		problems[f.Webhook] = f.Problem
	}
	s.Expect(problems).To(Equal(map[string]check.Problem{
		kit.Hook("missing"): check.MissingBundle, kit.Hook("placeholder"): check.InvalidBundle, kit.Hook("with-key"): check.InvalidBundle,
		kit.Hook("expired"): check.ExpiredBundle, kit.Hook("expiring"): check.ExpiringBundle,
	}))
	s.Expect(findings(s, 1, "--strict", "--expiry-notice=1h")).To(inState(check.Warning, 4))
	s.Expect(s.Check().Stdout).To(And(ContainSubstring(`old\n\x1b[2J`), Not(ContainSubstring("\x1b"))))
}

func TestCheckPagesAndSaysWhatItMayNotList(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	for i := range 85 {
		s.Create(s.Part(i).WithBundle(s.CA.PEM()).Webhooks(target.Mutating, "a"))
	}
	s.Kubectl("", "create", "serviceaccount", "cagraft")
	s.Kubectl("", "create", "clusterrole", s.Name, "--verb=list", "--resource=mutatingwebhookconfigurations")
	s.Kubectl("", "create", "clusterrolebinding", s.Name, "--clusterrole="+s.Name, "--serviceaccount="+s.Namespace+":cagraft")
	proxy, kubeconfig := s.Proxied(s.Account(s.Namespace))

	result := s.Cagraft("", "", "check", "--kubeconfig", kubeconfig, "--context=test", "-l", "app="+s.Name)

	s.Expect(result.Code).To(Equal(2))
	s.Expect(result.Stdout).To(HavePrefix("Checked 85 targets"))
	s.Expect(result.Stderr).To(ContainSubstring("error: CustomResourceDefinition was not checked"))
	s.Expect(proxy.Requests(func(r kit.Request) bool { return strings.Contains(r.Path, "mutatingwebhook") })).To(HaveLen(3))
}

func TestCheckRefusesBadArguments(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	for argument, message := range map[string]string{
		"--kind=pod":     "use crd, validating",
		"--output=xml":   "table, json, yaml",
		"--selector==":   "correct --selector",
		"--name=typo":    `no target is named "typo"`,
		"--context=nope": "nope",
		"--live":         "name them with -f",
	} {
		s.Expect(s.Check(argument)).To(And(HaveField("Code", 2), HaveField("Stderr", ContainSubstring(message))))
	}
	s.Expect(s.Cagraft(filepath.Join(t.TempDir(), "none"), "", "check").Stderr).To(ContainSubstring("set --kubeconfig or KUBECONFIG"))
}

func TestAFixTakesAllOfABlockersClaimsInsideTheSlotAndNoOthers(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Webhooks(target.Validating, "a"))
	s.DeployAs("tuner", s.Header(target.Validating)+"webhooks: [{name: "+kit.Hook("a")+", timeoutSeconds: 5, clientConfig: {caBundle: "+base64Of([]byte(s.CA.PEM()))+"}}]")

	before := content(s, target.Validating)
	s.Expect(s.TryDeploy(s.Webhooks(target.Validating))).To(rejectedIf(true))

	s.Expect(findings(s, 0, "--fix")).To(inState(check.Fixed, 1))

	s.Expect(content(s, target.Validating)).To(Equal(before))
	s.Expect(s.Managers(target.Validating)).To(ContainElement("tuner"), "it has a label too")
	s.Deploy(s.Webhooks(target.Validating))
}

func TestCheckSeesTheForceMarkOnACRD(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(kit.WithMetadata(fromFlux(s.Target(target.CRD)), "annotations: {kustomize.toolkit.fluxcd.io/force: Enabled}"))
	s.Overwrite(target.CRD, "cainjector", s.CA.PEM())

	s.Expect(findings(s, 1)).To(ConsistOf(HaveField("DataLoss", true)))
}
