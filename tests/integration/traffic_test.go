package integration

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/discovery"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestRequestsPassOverTLSOnceTheBundleIsIn(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook := s.ServeWebhook()
	s.Deploy(s.Target(target.CRD), s.Webhooks(target.Validating, "a"), s.Webhooks(target.Mutating, "a"))
	s.StoreWidgets("one")
	convert := func() error { _, err := s.Widgets("v2"); return err }
	s.Eventually(s.Admit).Should(MatchError(ContainSubstring("x509")))
	s.Expect(convert()).To(HaveOccurred())
	s.Expect(webhook.Admissions.Load() + webhook.Conversions.Load()).To(BeZero())

	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	s.Run()

	s.AwaitReady("into 3 targets")
	s.Eventually(s.Admit).Should(Succeed())
	s.Eventually(s.Widgets).WithArguments("v2").Should(ConsistOf("one"))
	s.Expect(webhook.Admissions.Load()).To(BeNumerically(">=", 2))
	s.Expect(webhook.Conversions.Load()).To(BeNumerically(">=", 1))

	t.Log("no other issuer is trusted")
	webhook.Serve(testcert.NewCA("stranger").Issue(s.DNSName()).TLS())
	s.Expect(s.Admit()).To(MatchError(ContainSubstring("x509")))
}

func TestInjectionGoesOnWhileDiscoveryFails(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Targets(), s.Source(s.CA.PEM()), s.Injection())
	s.Eventually(func() error {
		_, _, err := discovery.NewDiscoveryClientForConfigOrDie(s.Cluster.Config).ServerGroupsAndResources()
		return err
	}).Should(MatchError(ContainSubstring(s.Group())))

	controller := s.Run()

	s.AwaitReady("into 4 targets")
	s.Expect(controller.Requests(func(r kit.Request) bool {
		return strings.HasPrefix(r.Path, "/api") && strings.Count(r.Path, "/") <= 3 && !strings.HasPrefix(r.Path, "/api/v1/")
	})).To(BeEmpty(), "no discovery at all")
}

func inNamespace(s *kit.Scenario) string {
	return "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + s.Namespace + "}}"
}

// awaitGuard waits until the API server has loaded a guard on Services.
func awaitGuard(s *kit.Scenario) {
	s.Eventually(func() error {
		_, err := s.Cluster.Kubectl(s.Ctx, "", "-n", s.Namespace, "create", "service", "externalname", "probe",
			"--external-name=localhost", "--dry-run=server", "--request-timeout=1s")
		return err
	}).Should(HaveOccurred())
}

func TestInjectionCuresTheWebhookThatRefusesOurStatus(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.ServeWebhook()
	s.Deploy(s.Injection(), s.Guard(s.ViaService("/admit"), inNamespace(s), "cainjections/status, events, services"))
	awaitGuard(s)
	controller := s.Run()
	s.Eventually(controller.Log).Should(MatchRegexp(kit.Quoted("cannot update the status") + ".*x509"))

	s.Deploy(s.Source(s.CA.PEM()))

	s.AwaitReady()
	s.Eventually(s.Events).Should(ContainElement(HavePrefix("Normal Succeeded")))
}

func TestInjectionGoesOnWhileOurStatusHangs(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.ServeWebhook()
	s.Deploy(s.Target(target.Mutating), s.Source(s.CA.PEM()), s.Injection(),
		s.Guard(s.WithBundle(s.CA.PEM()).ViaURL("/hang"), inNamespace(s), "cainjections/status, events, services"))
	awaitGuard(s)
	controller := s.Run("--concurrent=1")
	s.Eventually(controller.Requests).WithArguments(kit.Request.IsStatusWrite).Should(HaveLen(1))

	next := testcert.NewCA("next")
	s.Deploy(s.Source(s.CA.PEM() + next.PEM()))
	s.AwaitBundle(kit.PEM(s.CA, next), target.Mutating)

	t.Log("the last good bundle is known though the status never took it")
	s.Delete(s.Source(""))
	s.Overwrite(target.Mutating, "someone", "")
	s.AwaitBundle(kit.PEM(s.CA, next), target.Mutating)
	s.Expect(controller.Log()).NotTo(ContainSubstring("cannot update the status"), "the first update is still hanging")
	s.Expect(s.Get("main").Status.ObservedGeneration).To(BeEquivalentTo(-1))
}

func TestAWriteThatHangsHoldsUpNoOtherTarget(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	s.DeployAs("cainjector", s.Injected(target.Validating, "old"))
	valve := kit.NewValve().Shut()
	defer valve.Open()
	clock := s.UseClock()
	controller := s.RunWith(valve.OnRequests(func(r kit.Request) bool { return r.IsTargetWrite() && strings.Contains(r.Path, "validating") }), "--concurrent=1")
	s.Eventually(controller.TargetWrites).Should(HaveLen(1))
	began := clock.Now()

	controller.AwaitStatusWait(func() { s.Deploy(s.Target(target.Mutating), s.Target(target.CRD)) })

	s.AwaitBundle(s.CA.PEM(), target.Mutating, target.CRD)
	const timeout = "the API server did not answer within 15s"
	s.Expect(controller.Log()).NotTo(ContainSubstring(timeout), "the first write is still hanging")
	clock.AdvanceTo(began.Add(10 * time.Second))
	s.Await("main", "Ready", "Progressing", "Injecting into 1 target")
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, "cainjector")
	clock.AdvanceTo(began.Add(15 * time.Second))
	s.AwaitFailure(v1alpha1.InjectionFailedReason, timeout)
}
