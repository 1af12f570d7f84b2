package integration

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
	"cagraft.dev/cagraft/tests/kit"
)

func TestANewCertificateIsFollowedUntilThePodsServeIt(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook := s.ServeWebhook()
	good, wrong := s.CA.Issue(s.DNSName()), s.CA.Issue("typo.svc")
	webhook.Serve(good.TLS())
	s.Deploy(s.Target(target.Validating), s.TLSSecret("ca", s.CA.PEM(), good.PEM()), s.Injection())
	s.Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason)

	s.Deploy(s.TLSSecret("ca", s.CA.PEM(), wrong.PEM()))
	s.AwaitVerified(v1alpha1.ServersTrustedReason, verify.ComingFailure, "typo.svc")
	s.Expect(explained(s, "validating/"+s.Name).Slots).To(HaveEach(HaveField("NextStep", HavePrefix("Fix the certificate in the sources"))))
	expectCalls(s, webhook, "")
	webhook.Serve(wrong.TLS())
	s.AwaitVerified(v1alpha1.NameMismatchReason, "reissue it")
	expectCalls(s, webhook, "typo.svc")
	s.Expect(s.Kubectl("", "get", "cainj")).To(MatchRegexp(`True +False .* Calls fail: .*typo.svc`))

	s.Deploy(s.TLSSecret("ca", s.CA.PEM(), good.PEM()))
	s.AwaitVerified(v1alpha1.NameMismatchReason, "already has a trusted certificate")
}

func TestAnEndpointThatDoesNotListen(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	clock, listening := s.UseClock(), kit.StartWebhook(s.CA.Issue(s.DNSName()).TLS())
	defer listening.Close()
	s.Delete(s.Service())
	s.Deploy(withEndpoints(s), endpointSlice(s, 1, listening.Port, true), endpointSlice(s, 2, 1, true), uncalled(s), s.Source(s.CA.PEM()), s.Injection())
	s.Run("--probe-networks=" + kit.EndpointNetwork)
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	clock.Advance(31 * time.Second)
	s.AwaitVerified(v1alpha1.EndpointRefusesReason, "endpoint 192.0.2.2:1")
	s.Expect(findings(s, 0)).To(ConsistOf(HaveField("Problem", check.Problem(v1alpha1.EndpointRefusesReason))))
	s.Expect(explained(s, "validating/"+s.Name).Slots).To(ConsistOf(HaveField("NextStep", ContainSubstring("Fix the server"))))

	suite.Need(t, "an endpoint's condition terminating", 22)
	t.Log("one that is terminating is not called by every API server")
	s.Delete(endpointSlice(s, 2, 1, true))
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	s.Deploy(strings.Replace(endpointSlice(s, 1, listening.Port, false), "ready: false", "ready: false, serving: true, terminating: true", 1))
	s.AwaitVerified(v1alpha1.NoEvidenceReason, "terminating")
}

func TestAnAPIServiceThatIsUnavailable(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.ServeWebhook().FailsAll.Store(true)
	s.Deploy(s.Target(target.APIService), uncalled(s), s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitVerified(v1alpha1.UnavailableReason, "failing or missing response")
	s.Expect(s.Aggregate()).NotTo(Succeed())
	s.Expect(findings(s, 0)).To(ConsistOf(And(HaveField("Kind", target.APIService.Name), HaveField("Problem", check.Problem(v1alpha1.UnavailableReason)))))
}

func TestVerifiedWaitsForEachListedName(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook := s.ServeWebhook()
	listing := func(services string) string {
		return s.Injection("sources: [{selfSigned: {secretName: tls}}]", "rotation: {overlap: 1h}", "targets: ["+services+"]")
	}
	reload := func(name string) {
		s.Eventually(func() error {
			pair, err := s.ServingPair()
			if err != nil {
				return err
			}
			webhook.Serve(pair)
			return pair.Leaf.VerifyHostname(name)
		}).Should(Succeed())
	}
	s.Deploy(s.Target(target.Validating), listing("{service: widget-webhook}"))
	s.Install("self-signed", "no-leader-election").Run()
	reload(s.DNSName())
	s.AwaitVerified(v1alpha1.ServersTrustedReason)

	renamed := s.WithService("renamed")
	s.Deploy(renamed.Service(), listing("{service: widget-webhook}, {service: renamed}"))
	s.AwaitVerified(v1alpha1.NoEvidenceReason, "does not present the name "+renamed.DNSName())
	reload(renamed.DNSName())
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	traffic := s.StartTraffic(webhook)
	s.Deploy(renamed.Target(target.Validating))
	s.Expect(traffic.Failures()).To(BeEmpty())
}

func TestAnAnnotationThatNothingServes(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	manifest := kit.WithMetadata(s.Target(target.Validating), s.InjectorAnnotation())
	s.Deploy(s.SharedSecret("ca", s.CA.PEM()))
	live := func() kit.Result {
		return s.Cagraft(s.Cluster.Kubeconfig, manifest, "check", "-f", "-", "--live", "--strict")
	}
	controller := s.Run()
	s.Eventually(live).Should(And(HaveField("Code", 1), HaveField("Stdout", MatchRegexp(`only\s+cainjector's\s+annotation`))))
	s.Deploy(manifest)
	s.Expect(explained(s, "validating/"+s.Name).Slots).To(HaveEach(And(HaveField("ServedBy", ""), HaveField("NextStep", ContainSubstring("nothing serves its annotation")))))

	controller.Shutdown()
	s.Delete(manifest)
	s.Run("--cert-manager-annotations")
	s.Eventually(live).Should(HaveField("Code", 0))
}

func TestTheProbeOffersWhatTheAPIServerDoes(t *testing.T) {
	t.Parallel()
	s, offers := suite.New(t), make(chan string, 1000)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		offers <- strings.Join(hello.SupportedProtos, " ")
		return &tls.Config{Certificates: []tls.Certificate{s.CA.Issue(s.DNSName()).TLS()}}, nil
	}}
	server.StartTLS()
	defer server.Close()
	s.Port = int(netip.MustParseAddrPort(server.Listener.Addr().String()).Port())
	s.Deploy(s.WithBundle(s.CA.PEM()).Webhooks(target.Validating, "a"), s.Source(s.CA.PEM()), s.Injection())
	s.Eventually(s.Admit).Should(MatchError(ContainSubstring("could not find")))
	byAPIServer := <-offers
	s.Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	s.Expect(offers).NotTo(BeEmpty())
	for len(offers) > 0 {
		s.Expect(<-offers).To(Equal(byAPIServer))
	}
}

func TestACallThatTimesOutIsNotCalledHealthy(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.ServeWebhook()
	s.Deploy(strings.Replace(s.Webhooks(target.Validating, "a"), "/admit", "/hang", 1)+"    timeoutSeconds: 1\n", s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	s.Eventually(s.Admit).Should(MatchError(ContainSubstring(kit.Quoted("context deadline exceeded"))))
	s.Expect(explained(s, "validating/"+s.Name).Slots).To(ConsistOf(HaveField("NextStep", ContainSubstring("if calls time out"))))
}
