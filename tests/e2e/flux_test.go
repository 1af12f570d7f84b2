//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// byName selects the app's targets of these kinds exactly.
func byName(app kit.App, kinds ...*target.Kind) string {
	var entries []string
	for _, kind := range kinds {
		entries = append(entries, fmt.Sprintf("{kind: %s, name: %s}", kind.Name, app.Ref(kind).Name))
	}
	return "targets: [" + strings.Join(entries, ", ") + "]"
}

func TestOneKustomizationTurnsReadyFromNothing(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.ServeWebhook()
	kinds := []*target.Kind{target.CRD, target.Validating, target.Mutating}
	release := []string{s.Target(target.CRD), s.Target(target.Validating), s.Target(target.Mutating), s.Source(s.CA.PEM())}
	// The last write is held back, to show that Ready waits for it.
	valve := kit.NewValve().Shut()
	defer valve.Open()
	controller := s.RunWith(valve.OnRequests(func(r kit.Request) bool { return r.IsInjection() && strings.Contains(r.Path, "mutating") }))

	operator := newRepo(s, "operator", "wait: true").push(append(release, s.Injection(byName(s.App, kinds...)))...)
	// Its ConfigMap passes the webhooks only once they are trusted.
	users := newRepo(s, "users", "dependsOn: [{name: operator}]").push(s.Gadget())

	users.awaitFailure("DependencyNotReady")
	s.Eventually(controller.Requests).WithArguments(kit.Request.IsInjection).Should(HaveLen(3))
	s.AwaitBundle(s.CA.PEM(), target.CRD, target.Validating)
	s.Consistently(func() []string { return []string{operator.ready(), users.ready()} }).WithTimeout(6*time.Second).
		Should(HaveExactElements(HavePrefix("Unknown"), ContainSubstring("DependencyNotReady")), "longer than Flux's health poll")
	valve.Open()
	operator.awaitReady()
	s.AwaitBundle(s.CA.PEM(), kinds...)
	users.awaitReady()

	t.Log("suspending or pruning the CAInjection leaves the webhooks working")
	s.StoreWidgets("one")
	for _, manifests := range [][]string{append(slices.Clone(release), s.Injection(byName(s.App, kinds...), "suspend: true")), release} {
		operator.push(manifests...).awaitReady()
		s.Expect(s.Admit()).To(Or(Succeed(), MatchError(apierrors.IsAlreadyExists, "admitted")))
		s.Expect(s.Widgets("v2")).To(ConsistOf("one"))
		s.AwaitBundle(s.CA.PEM(), kinds...)
	}
	s.Eventually(s.Kubectl).WithArguments("", "get", "cainj").Should(BeEmpty())
}

func TestABadSourceFailsTheHealthCheck(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Run()

	newRepo(s, "operator", "wait: true", "timeout: 30s").push(s.Target(target.Validating), s.Source("oops"), s.Injection()).
		awaitFailure("HealthCheckFailed", kit.Quoted("timeout waiting for: [CAInjection/")+s.Namespace+"/main")

	s.Expect(s.Kubectl("", "get", "cainj")).To(ContainSubstring("Secret ca (key ca.crt): it is text without a certificate"))
}

// commit has one target for each upgrade, before or after it, and a
// CAInjection for them all.
func commit(s *kit.Scenario, upgrades []kit.Upgrade, after bool) []string {
	manifests := []string{s.Source(s.CA.PEM()), s.Injection("targets: [{labelSelector: {matchLabels: {app: " + s.Name + "}}}]")}
	for i, upgrade := range upgrades {
		manifest := upgrade.Before
		if after {
			manifest = upgrade.After
		}
		manifests = append(manifests, manifest(s.Part(i)))
	}
	return manifests
}

func expectKept(s *kit.Scenario, upgrades []kit.Upgrade) {
	s.T.Helper()
	for i, upgrade := range upgrades {
		kept := slices.DeleteFunc(s.For(s.Part(i)).Values(upgrade.Kind), func(value string) bool { return value != s.CA.PEM() })
		s.Expect(kept).To(HaveLen(upgrade.Kept), upgrade.Name)
	}
}

func TestUpgradesPassThroughFlux(t *testing.T) {
	t.Parallel()
	s, upgrades := suite.New(t), kit.Upgrades()
	trusted := "--trusted-namespaces=" + s.Namespace
	controller := s.Run(trusted)
	git := newRepo(s, "operator", "wait: true").push(commit(s, upgrades, false)...).awaitReady()
	s.AwaitReady(fmt.Sprintf("into %d targets", len(upgrades)))
	controller.Shutdown()

	git.push(commit(s, upgrades, true)...).awaitReady()
	expectKept(s, upgrades)

	controller = s.Run(trusted)
	s.AwaitReady("skipped 4")
	controller.AwaitQuiet()
	versions := func() string {
		return s.Kubectl("", "get", "crd,validatingwebhookconfigurations,mutatingwebhookconfigurations", "-l", "app="+s.Name,
			"-o", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	before, logged := versions(), len(kustomizeControllers.Get(s.Cluster).Log())
	for range 10 {
		git.reconcile().awaitReady()
	}
	s.Expect(versions()).To(Equal(before))
	s.Expect(controller.Writes()).To(BeEmpty())
	s.Expect(kustomizeControllers.Get(s.Cluster).Log()[logged:]).To(And(ContainSubstring("unchanged"), Not(ContainSubstring("configured"))))
}

func TestForceRecreatesACRDOnlyUnderAClaim(t *testing.T) {
	t.Parallel()
	dropConversion := func(s *kit.Scenario, inject func()) (sameCRD bool) {
		s.ServeWebhook()
		git := newRepo(s, "operator", "force: true").push(s.Target(target.CRD)).awaitReady()
		inject()
		s.StoreWidgets("one", "two")
		uid := s.Live(target.CRD).GetUID()
		git.push(s.CRD("")).awaitReady()
		return s.Live(target.CRD).GetUID() == uid
	}

	t.Run("with cagraft", func(t *testing.T) {
		s := suite.New(t)
		s.Expect(dropConversion(s, func() {
			s.Deploy(s.Source(s.CA.PEM()), s.Injection())
			s.Run()
			s.AwaitReady()
		})).To(BeTrue())
		s.Eventually(s.Widgets).WithArguments("v1").Should(ConsistOf("one", "two"))
	})
	t.Run("with an injector that keeps its claim", func(t *testing.T) {
		s := suite.New(t)
		s.Expect(dropConversion(s, func() {
			s.Deploy(s.Target(target.APIService))
			s.DeployAs("cainjector", s.Injected(target.CRD, s.CA.PEM()), s.Injected(target.APIService, s.CA.PEM()))
			s.Expect(s.Check().Stdout).To(MatchRegexp(`^Kustomization %s/operator, claimed by cainjector\n  DATA LOSS .* crd/.*\n\n.*\n  Blocks .* apiservice/`, s.Namespace))
			s.Delete(s.Target(target.APIService))
		})).To(BeFalse())
		s.Eventually(s.Widgets).WithArguments("v1").Should(BeEmpty())
	})
}

func TestConfigDefaultAppliesThroughAKustomization(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Kubectl("", "delete", "clusterrole", "cagraft-viewer")
	// config/default takes least privilege from the cluster, which later tests borrow.
	t.Cleanup(func() { s.Expect(s.Cluster.Install(s.Ctx)).To(Succeed()) })

	git := newRepo(s, "cagraft", "path: ./default", "images: [{name: registry.invalid/cagraft, newName: example.com/cagraft, newTag: v1}]").
		pushFS(os.DirFS(kit.Root("config"))).awaitReady()

	s.Expect(s.Kubectl("", "-n", kit.Namespace, "get", "deployment", "cagraft", "-o", "jsonpath={..image}")).To(Equal("example.com/cagraft:v1"))
	s.Expect(s.Kubectl("", "get", "crd,clusterrole", "-l", "kustomize.toolkit.fluxcd.io/name="+git.name, "-o", "name")).
		To(And(ContainSubstring("cainjections.cagraft.dev"), ContainSubstring("cagraft-viewer")))
}

func TestAnAlertNeedsItsCRDPatched(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Expect(s.TryDeploy(s.Alert())).To(MatchError(ContainSubstring(`Unsupported value: "CAInjection"`)))

	s.PatchAlertCRD()

	s.Eventually(s.TryDeploy).WithArguments(s.Alert()).Should(Succeed())
}

func TestThePatchForAlertsHoldsForAnyOrderOfVersions(t *testing.T) {
	t.Parallel()
	s, dir := suite.New(t), t.TempDir()
	version := func(name string) string {
		return "{name: " + name + ", schema: {openAPIV3Schema: {properties: {spec: {properties: {eventSources: {items: {properties: {kind: {enum: [Bucket]}}}}}}}}}}"
	}
	crd := "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: alerts.notification.toolkit.fluxcd.io}, spec: {versions: [" +
		version("v1") + ", " + version("v1beta3") + "]}}"
	for name, content := range map[string]string{"crd.yaml": crd, "kustomization.yaml": "resources: [crd.yaml]\n" + s.Example("guides/flux.md", "alerts.notification")} {
		s.Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
	}
	built := s.Kubectl("", "kustomize", dir)
	s.Expect(s.Parse(built)).To(HaveLen(1))
	s.Expect(regexp.MustCompile(`- Bucket\s+- CAInjection`).FindAllString(built, -1)).To(HaveLen(2))
}

// Nothing here enforces a NetworkPolicy, so its selectors are held against the pods.
func TestTheNetworkPolicyLetsOurEventsIn(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	var policy networkingv1.NetworkPolicy
	manifest := s.Kubectl("", "kustomize", kit.Root("config", "flux-notifications"))
	s.Expect(yaml.UnmarshalStrict([]byte(manifest), &policy)).To(Succeed())
	s.Kubectl(strings.Replace(manifest, "namespace: flux-system", "namespace: "+s.Namespace, 1), "apply", "-f", "-")

	var theirs, ours appsv1.Deployment
	dir, err := kit.FluxModule(s.Ctx, "notification-controller")
	s.Expect(err).NotTo(HaveOccurred())
	deployment, err := os.ReadFile(filepath.Join(dir, "config", "manager", "deployment.yaml"))
	s.Expect(yaml.Unmarshal(deployment, &theirs), err).To(Succeed())
	s.Expect(s.Cluster.Get(s.Ctx, client.ObjectKey{Namespace: kit.Namespace, Name: "cagraft"}, &ours)).To(Succeed())
	rule := policy.Spec.Ingress[0]
	s.Expect(policy.Spec.PodSelector.MatchLabels).To(Equal(theirs.Spec.Template.Labels))
	s.Expect(theirs.Spec.Template.Spec.Containers[0].Ports).To(ContainElement(And(HaveField("Name", "http"), HaveField("ContainerPort", rule.Ports[0].Port.IntVal))))
	s.Expect(rule.From).To(ConsistOf(And(HaveField("PodSelector.MatchLabels", ours.Spec.Template.Labels),
		HaveField("NamespaceSelector.MatchLabels", map[string]string{"kubernetes.io/metadata.name": kit.Namespace}))))
}

func TestAKustomizationCanWaitForVerified(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook := s.ServeWebhook()
	webhook.Serve(s.CA.Issue("typo.svc").TLS())
	s.Run()
	git := newRepo(s, "operator", s.Example("guides/flux.md", "healthCheckExprs")).push(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	s.AwaitReady()
	s.Consistently(git.ready).WithTimeout(6*time.Second).Should(HavePrefix("Unknown"), "longer than Flux's health poll")

	webhook.Serve(s.CA.Issue(s.DNSName()).TLS())

	git.awaitReady()
}
