//go:build long

package size

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestAnUnusedCAGivesWay(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"auto", "true"} { // by patch, and by apply
		t.Run(mode, func(t *testing.T) {
			s, next := newScenario(t), testcert.NewCAOfSize("next", rsaSize)
			s.Deploy(configuration(s.App, 600), s.Source(s.CA.PEM()), s.Injection("rotation: {}"))
			claims := s.Claims(target.Validating)
			s.Run("--server-side-apply=" + mode)
			s.AwaitReady()

			s.Deploy(s.Source(next.PEM()))
			s.AwaitReady("removed early to stay within the size limit")
			s.AwaitBundle(next.PEM(), target.Validating)
			s.Expect(s.Claims(target.Validating)).To(Equal(claims))
			s.Deploy(configuration(s.App, 599))
			s.Expect(s.Slots(target.Validating)).To(HaveLen(599))
		})
	}
}

func TestACAInUseStays(t *testing.T) {
	t.Parallel()
	s, next := newScenario(t), testcert.NewCAOfSize("next", rsaSize)
	webhook := s.ServeWebhook()
	s.Deploy(configuration(s.App, 700), s.Source(s.CA.PEM()), s.Injection("rotation: {}"))
	controller := s.Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	traffic := s.StartTraffic(webhook)

	s.Deploy(s.Source(next.PEM()))
	awaitTooLarge(s, "main")
	controller.Shutdown()
	controller = s.Run()
	s.RequestReconcile()
	awaitTooLarge(s, "main")
	s.Expect(controller.TargetWrites()).To(BeEmpty())
	s.Expect(traffic.Failures()).To(BeEmpty())

	t.Log("the new one follows the server")
	webhook.Serve(next.Issue(s.DNSName()).TLS())
	s.AwaitBundle(next.PEM(), target.Validating)
	s.AwaitReady()
}

func TestACAInUseStaysBesideTheLargestSource(t *testing.T) {
	t.Parallel()
	s, large := newScenario(t), testcert.NewCAOfSize("large", bundle.MaxSize-rsaSize/2)
	webhook := s.ServeWebhook()
	s.Deploy(configuration(s.App, 1), s.Source(s.CA.PEM()), s.Injection("rotation: {}"))
	controller := s.Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason)

	// The next process reads the source before it has probed the server.
	controller.Shutdown()
	s.Deploy(s.Source(large.PEM()))
	s.Run()
	s.AwaitFailure(v1alpha1.InvalidBundleReason, "a CA that a server may still use", "last good bundle")
	s.AwaitBundle(s.CA.PEM(), target.Validating)

	webhook.Serve(large.Issue(s.DNSName()).TLS())
	s.AwaitBundle(large.PEM(), target.Validating)
	s.AwaitReady()
}

func TestWhoeverExceedsAFairShareFailsAlone(t *testing.T) {
	t.Parallel()
	s, tenant := newScenario(t), newScenario(t)
	webhook := s.ServeWebhook()
	shared := func(ours ...string) string {
		parts := []string{s.Webhooks(target.Validating, ours...)}
		for i := range 5 {
			parts = append(parts, tenant.Webhook(fmt.Sprint("tenant", i), tenant.ViaService("/admit")))
		}
		return strings.Join(parts, "")
	}
	s.Deploy(shared("a"), s.Source(s.CA.PEM()), s.Injection("rotation: {}"), tenant.Source(tenant.CA.PEM()), tenant.Injection())
	s.Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	tenant.AwaitReady()
	traffic := s.StartTraffic(webhook)

	tenant.Deploy(tenant.Source(tenant.CA.PEM() + testcert.NewCAOfSize("large", 254<<10).PEM()))
	awaitTooLarge(tenant, "main")
	next := testcert.NewCAOfSize("next", 100<<10)
	s.Deploy(s.Source(next.PEM()))
	s.AwaitReady("2 certificates")
	s.Expect(traffic.Failures()).To(BeEmpty())

	s.Deploy(shared("a", "b"))
	ours, theirs := kit.PEM(s.CA, next), tenant.CA.PEM()
	s.Eventually(s.Values).WithArguments(target.Validating).Should(ConsistOf(ours, ours, theirs, theirs, theirs, theirs, theirs))
}

func TestACRDsSchemaCountsOnceIfAllVersionsHaveIt(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.Deploy(strings.ReplaceAll(s.Target(target.CRD), "{type: object,", "{description: "+strings.Repeat("x", 900<<10)+", type: object,"),
		s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitBundle(s.CA.PEM(), target.CRD)
}

func TestAnEtcdWithALowerLimit(t *testing.T) {
	t.Parallel()
	small, err := kit.StartCluster(t.Context(), "etcd:max-request-bytes=400000")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(small.Stop()).To(Succeed()) })
	NewWithT(t).Expect(small.Install(t.Context())).To(Succeed())
	s := kit.NewScenario(t, small, suite.Binary)
	s.Deploy(configuration(s.App, 200), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run("--min-retry-delay=50ms")
	s.AwaitBundle(s.CA.PEM(), target.Validating)
	claims := s.Claims(target.Validating)

	s.Deploy(s.Source(testcert.NewCAOfSize("fits only without managedFields", 1400).PEM()))
	s.Eventually(controller.Log).Should(ContainSubstring("below etcd's default"))
	s.AwaitFailure(v1alpha1.InjectionFailedReason, "size limit")
	controller.AwaitQuiet()
	s.Expect(s.Claims(target.Validating)).To(Equal(claims))
	s.Expect(s.Values(target.Validating)).To(HaveEach(s.CA.PEM()))
}
