package resilience

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestACAStaysUntilItsServerHasMoved(t *testing.T) {
	t.Parallel()
	s, next := suite.New(t), testcert.NewCA("next")
	webhook := s.ServeWebhook()
	s.Deploy(s.Webhooks(target.Validating, "a"), s.Source(s.CA.PEM()), s.Injection("rotation: {overlap: 3s}"))
	controller := s.Run()
	traffic := s.StartTraffic(webhook)

	s.Deploy(s.TLSSecret("ca", next.PEM(), next.Issue(s.DNSName()).PEM()))
	s.AwaitReady("1 CA kept past the overlap", "CN="+s.Name, s.DNSName())
	s.Eventually(s.Events).Should(ContainElement(HavePrefix("Warning BundleWarning: 1 CA kept")))
	s.Expect(controller.Metrics()).To(MatchRegexp(`cagraft_cas_held_back{.*} 1`))

	t.Log("a restart keeps it until the first probe, even if the status has lost who uses it")
	controller.Kill()
	obj := s.Get("main")
	obj.Status.Bundle.Certificates[1].UsedBy = nil
	s.Expect(s.Cluster.Status().Update(s.Ctx, obj)).To(Succeed())
	valve := kit.NewValve().Shut()
	controller = s.RunWith(valve.OnRequests(func(r kit.Request) bool { return strings.Contains(r.Path, "/services/") }))
	s.RequestReconcile()
	valve.Open()
	s.AwaitReady(kit.Quoted("kept past the overlap"))
	s.Expect(controller.TargetWrites()).To(BeEmpty())

	webhook.Serve(next.Issue(s.DNSName()).TLS())
	s.AwaitBundle(next.PEM(), target.Validating)
	s.Expect(traffic.Failures()).To(BeEmpty())
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
}

func TestWithoutKeepWhileInUseTheTimerDecides(t *testing.T) {
	t.Parallel()
	s, next := suite.New(t), testcert.NewCA("next")
	s.ServeWebhook()
	s.Deploy(s.Webhooks(target.Validating, "a"), s.Source(s.CA.PEM()), s.Injection("rotation: {overlap: 1s, keepWhileInUse: false}"))
	s.Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason)

	s.Deploy(s.Source(next.PEM()))

	s.AwaitBundle(next.PEM(), target.Validating)
	s.AwaitVerified(v1alpha1.UnknownAuthorityReason)
}

func TestTheSecretAloneHoldsACABack(t *testing.T) {
	t.Parallel()
	s, next := suite.New(t), testcert.NewCA("next")
	clock, leaf := s.UseClock(), s.CA.Issue(s.DNSName()).PEM()
	s.Deploy(s.Webhooks(target.Validating, "a"), s.TLSSecret("ca", s.CA.PEM(), leaf), s.Injection("rotation: {overlap: 1h}"))
	s.Run("--probe-networks=")
	s.AwaitReady()
	s.Deploy(s.TLSSecret("ca", next.PEM(), leaf))
	s.AwaitReady("2 certificates")
	clock.Advance(2 * time.Hour)
	s.AwaitReady("is still needed by Secret ca")

	t.Log("its pods get a whole overlap to load the new certificate")
	s.Deploy(s.TLSSecret("ca", next.PEM(), next.Issue(s.DNSName()).PEM()))
	s.Eventually(func() v1alpha1.CertificateStatus { return s.Get("main").Status.Bundle.Certificates[1] }).Should(And(
		HaveField("UsedBy", BeEmpty()), HaveField("RemoveAt.Time", BeTemporally("~", clock.Now().Add(time.Hour), time.Minute))))
	clock.Advance(2 * time.Hour)
	s.AwaitBundle(next.PEM(), target.Validating)
}

func TestAnAnnotationsReplacedCAStaysUntilItExpires(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	s, next := suite.New(t), testcert.NewCA("next")
	s.CA = testcert.NewCAUntil("replaced", time.Now().Add(7*day))
	clock := s.UseClock()
	s.Deploy(kit.WithMetadata(s.Target(target.Validating), s.InjectorAnnotation()), s.SharedSecret("ca", s.CA.PEM()))
	controller := s.Run("--cert-manager-annotations")
	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.Deploy(s.SharedSecret("ca", next.PEM()))
	s.AwaitBundle(kit.PEM(s.CA, next), target.Validating)

	clock.Advance(6 * day)
	s.Consistently(s.Values).WithArguments(target.Validating).Should(HaveEach(kit.PEM(s.CA, next)))
	clock.Advance(2 * day)
	s.AwaitBundle(next.PEM(), target.Validating)

	controller.Shutdown()
	s.Overwrite(target.Validating, "someone", testcert.NewCAUntil("adopted", next.NotAfter).PEM())
	s.Run("--cert-manager-annotations", "--annotation-overlap=1s")
	s.AwaitBundle(next.PEM(), target.Validating)
}

func TestAnnotationsCanBeLimitedByTheNamespaceOfTheirSource(t *testing.T) {
	t.Parallel()
	for name, run := range map[string]func(own, other *kit.Scenario) *kit.Controller{
		"--ignore-namespaces": func(own, other *kit.Scenario) *kit.Controller {
			return own.Run("--cert-manager-annotations", "--ignore-namespaces="+other.Namespace)
		},
		"a single namespace": func(own, _ *kit.Scenario) *kit.Controller {
			return own.Install("single-namespace", "cert-manager-annotations").Run()
		},
	} {
		t.Run(name, func(t *testing.T) {
			own, other := suite.New(t), suite.New(t)
			for _, s := range []*kit.Scenario{other, own} {
				s.Deploy(kit.WithMetadata(s.Target(target.Validating), s.InjectorAnnotation()), s.SharedSecret("ca", s.CA.PEM()))
			}
			controller := run(own, other)
			own.AwaitBundle(own.CA.PEM(), target.Validating)
			own.Consistently(controller.Requests).WithArguments(func(r kit.Request) bool { return strings.Contains(r.Path+"/", "/"+other.Name+"/") }).Should(BeEmpty())
		})
	}
}
