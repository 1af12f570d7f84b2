package resilience

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestReplacingTheCAUnderTraffic(t *testing.T) {
	t.Parallel()
	rotate := func(s *kit.Scenario, overlap string) []error {
		webhook := s.ServeWebhook()
		s.Deploy(s.Webhooks(target.Validating, "a"), s.Source(s.CA.PEM()), s.Injection("rotation: {overlap: "+overlap+"}"))
		controller := s.Run()
		s.AwaitReady()
		traffic := s.StartTraffic(webhook)

		next := testcert.NewCA("next")
		s.Deploy(s.Source(next.PEM()))
		s.Eventually(s.Values).WithArguments(target.Validating).Should(HaveEach(ContainSubstring(next.PEM())))
		traffic.Await(20)
		controller.Kill()
		s.Run()
		traffic.Await(60) // a pod takes a while to see its new certificate
		webhook.Serve(next.Issue(s.DNSName()).TLS())

		s.Deploy(s.Injection("rotation: {overlap: 5s}"))
		s.AwaitBundle(next.PEM(), target.Validating)
		return traffic.Failures()
	}
	t.Run("with an overlap", func(t *testing.T) {
		s := suite.New(t)
		s.Expect(rotate(s, "1h")).To(BeEmpty())
	})
	t.Run("without", func(t *testing.T) {
		s := suite.New(t)
		s.Expect(rotate(s, "0s")).To(ContainElement(MatchError(ContainSubstring("x509"))))
	})
}

func TestListingTheNextCAFirstCoversAServerThatSwitchesAtOnce(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook, next := s.ServeWebhook(), testcert.NewCA("next")
	s.Deploy(s.Webhooks(target.Validating, "a"), s.Source(s.CA.PEM()), s.Secret("next", next.PEM()),
		s.Injection("sources: [{secret: {name: ca}}, {secret: {name: next}}]"))
	s.Run()
	s.AwaitReady("2 certificates")
	traffic := s.StartTraffic(webhook)

	webhook.Serve(next.Issue(s.DNSName()).TLS())
	traffic.Await(10)
	s.Deploy(s.Source(next.PEM()))

	s.AwaitBundle(next.PEM(), target.Validating)
	s.Expect(traffic.Failures()).To(BeEmpty())
}

func TestReplicasAgreeOnTheRetiringCAs(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.For(s.WithBundle(testcert.NewCA("adopted").PEM())).Targets(), s.Source(s.CA.PEM()), s.Injection("rotation: {overlap: 4s}"))
	replicas := []*kit.Controller{s.Run(), s.Run(), s.Run()}
	s.AwaitReady()
	states := watchConditions(s)

	var last string
	for i := range 20 {
		last = replaceCA(s)
		if i%3 == 0 {
			s.Eventually(s.Values).WithArguments(target.CRD).Should(HaveEach(ContainSubstring(last)))
		}
	}

	expectConverged(s, last)
	for _, replica := range replicas {
		replica.AwaitQuiet()
	}
	s.Expect(slices.DeleteFunc(states(), isVerified)).To(ConsistOf("Ready=True", "OwnershipReleased=True", "StorageMigrated=True"))
}
