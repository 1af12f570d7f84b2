package integration

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

const probesOff = "--probe-networks="

// expectCalls holds a verdict against a real call. An empty text stands for one that passes.
func expectCalls(s *kit.Scenario, webhook *kit.Webhook, text string) {
	s.T.Helper()
	if text != "" {
		s.Eventually(s.Admit).Should(MatchError(ContainSubstring(text)))
		return
	}
	before := webhook.Admissions.Load()
	s.Eventually(func() bool { return s.Admit() == nil && webhook.Admissions.Load() > before }).Should(BeTrue())
}

func TestTheVerdictIsThatOfARealCall(t *testing.T) {
	t.Parallel()
	for _, evidence := range []string{"a handshake", "the Secret"} {
		t.Run(evidence, func(t *testing.T) {
			s := suite.New(t)
			webhook, intermediate := s.ServeWebhook(), s.CA.Intermediate("intermediate")
			s.Deploy(s.Webhooks(target.Validating, "a"), s.Source(s.CA.PEM()), s.Injection())
			trusted, flags := v1alpha1.ServersTrustedReason, []string(nil)
			if evidence == "the Secret" {
				trusted, flags = v1alpha1.CertificateTrustedReason, []string{probesOff}
			}
			controller := s.Run(flags...)
			s.AwaitReady()

			for _, test := range []struct {
				leaf                testcert.Cert
				chain               []testcert.Cert
				reason, says, error string
			}{
				{testcert.NewCA("stranger").Issue(s.DNSName()), nil, v1alpha1.UnknownAuthorityReason, "CN=stranger", "unknown authority"},
				{s.CA.Issue(s.DNSName()), nil, trusted, "", ""},
				{s.CA.IssueUntil(time.Now().Add(-time.Hour), s.DNSName()), nil, v1alpha1.CertificateExpiredReason, "renew it", kit.Quoted("x509: certificate has expired or is not yet valid")},
				{s.CA.Issue("typo.svc"), nil, v1alpha1.NameMismatchReason, "reissue it for " + s.DNSName(), kit.Quoted("x509: certificate is valid for") + " typo.svc"},
				{intermediate.Issue(s.DNSName()), []testcert.Cert{intermediate}, trusted, "", ""},
				{intermediate.Issue(s.DNSName()), nil, v1alpha1.UnknownAuthorityReason, "CN=intermediate", "unknown authority"},
			} {
				webhook.Serve(test.leaf.TLS(test.chain...))
				stored := test.leaf.PEM() + kit.PEM(test.chain...)
				if evidence == "a handshake" {
					stored = s.CA.Issue(s.DNSName()).PEM() // it loses to what is served
					if test.reason != trusted {
						test.says = "already has a trusted certificate"
					}
				}
				s.Deploy(s.TLSSecret("ca", s.CA.PEM(), stored))

				obj := s.AwaitVerified(test.reason, test.says)
				expectCalls(s, webhook, test.error)
				s.AwaitReady()
				s.Expect(obj.Status.Targets).To(ConsistOf(And(HaveField("Verified", test.reason), HaveField("Message", ContainSubstring(test.says)))))
				s.Expect(controller.Metrics()).To(MatchRegexp(`cagraft_serving_certificate_expiry_timestamp_seconds{.*} \Q%g\E`, float64(test.leaf.NotAfter.Unix())))
				if test.error != "" {
					s.Eventually(s.Events).Should(ContainElement(MatchRegexp("^Warning %s: .*%s.*%s", test.reason, kit.Hook("a"), test.says)))
					s.Expect(controller.Metrics()).To(MatchRegexp(`cagraft_slots{.*verified="False"} 1`))
				}
			}
			s.Expect(s.Kubectl("", "get", "cainj")).To(MatchRegexp(`READY +VERIFIED .*\nmain +True +False`))
			s.Expect(findings(s, 0)).To(ConsistOf(And(HaveField("State", check.Warning), HaveField("Problem", check.Problem(v1alpha1.UnknownAuthorityReason)))))
		})
	}
}

func TestAVerdictFollowsTheServerWithoutAChangeInTheCluster(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook, clock := s.ServeWebhook(), s.UseClock()
	webhook.Serve(s.CA.IssueUntil(time.Now().Add(10*time.Minute), s.DNSName()).TLS())
	s.Deploy(s.Target(target.Validating), s.Target(target.Mutating), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason, "6 slots")
	controller.AwaitQuiet()
	controller.Shutdown()

	t.Log("a restart writes nothing, and six slots share a probe")
	before := webhook.Handshakes.Load()
	controller = s.Run()
	s.Eventually(webhook.Handshakes.Load).Should(BeNumerically(">", before))
	s.Consistently(controller.Writes).Should(BeEmpty())
	s.Expect(webhook.Handshakes.Load()-before).To(BeNumerically("<=", 2), "the second is for the watch's first list")

	t.Log("the certificate expires, and is renewed")
	clock.Advance(11 * time.Minute)
	s.AwaitVerified(v1alpha1.CertificateExpiredReason, "and 5 more slots")
	webhook.Serve(s.CA.Issue(s.DNSName()).TLS())
	s.AwaitVerified(v1alpha1.ServersTrustedReason)

	t.Log("the interval finds any other change")
	webhook.Serve(testcert.SelfSigned(s.DNSName()).TLS())
	s.Every(time.Second, func() { clock.Advance(time.Hour) })
	s.AwaitVerified(v1alpha1.UnknownAuthorityReason)
}

// uncalled is a webhook that no request matches, since the API server would dial the endpoints as they are.
func uncalled(s *kit.Scenario) string {
	return strings.Replace(s.Webhooks(target.Validating, "a"), "gadget: ", "never: ", 1)
}

func withEndpoints(s *kit.Scenario) string {
	return strings.Replace(s.Service(), "{type: ExternalName, externalName: localhost}", "{ports: [{name: metrics, port: 2}, {name: https, port: 1}]}", 1)
}

// endpointSlice has one endpoint of the app's Service.
func endpointSlice(s *kit.Scenario, n, port int, ready bool) string {
	return fmt.Sprintf(`apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: slice-%[1]d, namespace: %[2]s, labels: {kubernetes.io/service-name: widget-webhook}}
addressType: IPv4
ports: [{name: metrics, port: 1}, {name: https, port: %[3]d}]
endpoints: [{addresses: [192.0.2.%[1]d], conditions: {ready: %[4]t}}]`, n, s.Namespace, port, ready)
}

func TestOneStaleEndpointOfThree(t *testing.T) {
	t.Parallel()
	s, old := suite.New(t), testcert.NewCA("old")
	s.UseClock() // for its dialer
	s.Delete(s.Service())
	s.Deploy(uncalled(s), s.Source(s.CA.PEM()), s.Injection())
	s.Run("--probe-networks=" + kit.EndpointNetwork)
	s.AwaitVerified(v1alpha1.NoServerReason, "does not exist")
	s.Deploy(withEndpoints(s))
	s.AwaitVerified(v1alpha1.NoServerReason, "has no ready endpoint")

	var servers []*kit.Webhook
	for i, ca := range []testcert.Cert{s.CA, old, s.CA} {
		servers = append(servers, kit.StartWebhook(ca.Issue(s.DNSName()).TLS()))
		defer servers[i].Close()
		s.Deploy(endpointSlice(s, i+1, servers[i].Port, i != 1))
	}
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	s.Expect(servers[1].Handshakes.Load()).To(BeZero(), "it is still starting")

	s.Deploy(endpointSlice(s, 2, servers[1].Port, true))
	s.AwaitVerified(v1alpha1.UnknownAuthorityReason, fmt.Sprint("endpoint 192.0.2.2:", servers[1].Port), "CN=old")

	t.Log("the API server agrees about each of them")
	for i, failure := range []string{"", "unknown authority", ""} {
		direct := s.For(s.Part(i).WithBundle(s.CA.PEM()))
		direct.Port = servers[i].Port
		s.Deploy(direct.Header(target.Mutating) + "webhooks:\n" + direct.Webhook("a", direct.ViaURL("/admit")))
		expectCalls(direct, servers[i], failure)
	}
	servers[1].Serve(s.CA.Issue(s.DNSName()).TLS())
	s.Expect(s.AwaitVerified(v1alpha1.ServersTrustedReason).Status.Servers).To(ConsistOf(HaveField("Message", ContainSubstring("3 endpoints"))))
}

func TestAnEndpointThatIsNotReadyHasNotMoved(t *testing.T) {
	t.Parallel()
	s, next := suite.New(t), testcert.NewCA("next")
	s.UseClock() // for its dialer
	moved, stale := kit.StartWebhook(next.Issue(s.DNSName()).TLS()), kit.StartWebhook(s.CA.Issue(s.DNSName()).TLS())
	defer moved.Close()
	defer stale.Close()
	s.Delete(s.Service())
	s.Deploy(withEndpoints(s), endpointSlice(s, 1, moved.Port, true), endpointSlice(s, 2, stale.Port, true), uncalled(s), s.Source(s.CA.PEM()), s.Injection("rotation: {overlap: 1s}"))
	s.Run("--probe-networks=" + kit.EndpointNetwork)
	s.AwaitReady()
	s.Deploy(s.Source(next.PEM()))
	s.AwaitReady("kept past the overlap")

	s.Deploy(endpointSlice(s, 2, stale.Port, false))
	s.Eventually(func() []v1alpha1.ServerStatus { return s.Get("main").Status.Servers }).Should(ConsistOf(HaveField("Message", ContainSubstring("of 1 endpoint"))))
	s.Consistently(s.Values).WithArguments(target.Validating).Should(HaveEach(kit.PEM(s.CA, next)))

	s.Delete(endpointSlice(s, 2, stale.Port, false))
	s.AwaitBundle(next.PEM(), target.Validating)
}

func TestNoFalseAlarm(t *testing.T) {
	t.Parallel()
	quiet := func(s *kit.Scenario, reason string, texts ...string) {
		s.T.Helper()
		s.AwaitVerified(reason, texts...)
		s.Eventually(s.Events).Should(ContainElement(HavePrefix("Normal Succeeded")))
		s.Expect(s.Events()).NotTo(ContainElement(HavePrefix("Warning")))
	}
	second := func(s *kit.Scenario) string {
		return kit.Docs(s.WithService("second").Service(), s.WithService("second").Webhooks(target.Mutating, "b"))
	}
	for name, test := range map[string]func(*kit.Scenario){
		"the CA's own Secret": func(s *kit.Scenario) {
			s.Deploy(s.Target(target.Validating), s.TLSSecret("ca", s.CA.PEM(), s.CA.PEM()), s.Injection())
			s.Run()
			quiet(s, v1alpha1.NoEvidenceReason, "no source has its serving certificate")
		},
		"several Services": func(s *kit.Scenario) {
			s.Deploy(s.Target(target.Validating), second(s), s.TLSSecret("ca", s.CA.PEM(), s.CA.Issue(s.DNSName()).PEM()),
				s.Injection("targets: [{service: widget-webhook}, {service: second}]"))
			s.Run()
			quiet(s, v1alpha1.NoEvidenceReason, "second")
			s.Expect(s.Get("main").Status.Targets).To(ContainElement(HaveField("Verified", v1alpha1.CertificateTrustedReason)))
		},
		"a tls.crt for the slot of another CAInjection": func(s *kit.Scenario) {
			s.Deploy(s.Target(target.Validating), second(s), s.TLSSecret("ca", s.CA.PEM(), s.CA.Issue(s.DNSName()).PEM()), s.Injection("targets: [{service: second}]"))
			s.Run()
			quiet(s, v1alpha1.NoEvidenceReason, "second")
		},
		"a server that asks for a client certificate": func(s *kit.Scenario) {
			s.ServeWebhook().WantsClientCertificate.Store(true)
			s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
			s.Run()
			quiet(s, v1alpha1.ServersTrustedReason)
		},
		"a server that does not listen": func(s *kit.Scenario) {
			s.Deploy(s.Service(), s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
			s.Run()
			quiet(s, v1alpha1.NoEvidenceReason, "gave no answer: connection refused")
		},
		"a server outside --probe-networks": func(s *kit.Scenario) {
			webhook := s.ServeWebhook()
			s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
			s.Run("--probe-networks=127.0.0.2/32")
			quiet(s, v1alpha1.NoEvidenceReason, "outside --probe-networks")
			s.Expect(webhook.Handshakes.Load()).To(BeZero())
		},
		"no permission": func(s *kit.Scenario) {
			s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
			hook, _ := kit.Times(1000, func(r kit.Request) bool { return strings.Contains(r.Path, "/services/") }, kit.Refusal(http.StatusForbidden, metav1.StatusReasonForbidden))
			s.RunWith(hook)
			quiet(s, v1alpha1.NoEvidenceReason, "no permission")
		},
	} {
		t.Run(name, func(t *testing.T) { test(suite.New(t)) })
	}
}

func TestAServerThatHangsDelaysNothingElse(t *testing.T) {
	t.Parallel()
	hanging, s := suite.New(t), suite.New(t)
	listener, err := new(net.ListenConfig).Listen(s.Ctx, "tcp", "127.0.0.1:0") // it never accepts
	s.Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	hanging.Port = int(netip.MustParseAddrPort(listener.Addr().String()).Port())
	s.ServeWebhook()
	s.Run("--concurrent=1")

	for _, app := range []*kit.Scenario{hanging, s} {
		app.Deploy(app.Service(), app.Target(target.Validating), app.Source(app.CA.PEM()), app.Injection())
	}

	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	hanging.AwaitReady()
	hanging.AwaitVerified(v1alpha1.NoEvidenceReason, "under way")
	hanging.AwaitVerified(v1alpha1.NoEvidenceReason, "no answer within 3s")
}

func TestServingNothingIsAWarning(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitReady("into 1 target")

	s.Delete(s.Target(target.Validating))

	s.AwaitReady("into 0 targets. Warning: " + kit.Quoted("this CAInjection serves no slot"))
	s.Eventually(s.Events).Should(ContainElement(HavePrefix("Warning BundleWarning: this CAInjection serves no slot")))
	s.Expect(controller.Metrics()).To(And(MatchRegexp(`cagraft_slots{.*} 0`), Not(MatchRegexp(`cagraft_slots{.*} [1-9]`))))
}

func TestASelectorWhoseOnlySlotsAreDeniedHasMatchedNothing(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.CRD(""), s.Source(s.CA.PEM()), s.Injection("targets: [{labelSelector: {matchLabels: {app: "+s.Name+"}}}]"))
	s.Run()
	s.AwaitReady("skipped 1")

	s.Deploy(s.Header(target.Validating) + "webhooks:\n" + s.Webhook("a", s.ViaURL("/admit")))

	obj := s.Await("main", meta.ReadyCondition, v1alpha1.TargetNotFoundReason, kit.Quoted("spec.targets matches nothing that this namespace may write"))
	s.Expect(obj.Status.Targets).To(ConsistOf(HaveField("Kind", target.CRD.Name)))
}

func TestAnInsecureAPIServiceIsNamedWithItsFlag(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.APIService(s.ViaService("")+", insecureSkipTLSVerify: true"), s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitReady("skipped 1", "it sets insecureSkipTLSVerify")
}
