package integration

import (
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// condition is one way to set a part of a server's world. It tells whether calls can still pass.
type condition struct {
	name   string
	passes bool
	set    func(*kit.Scenario, *kit.Webhook)
}

func service(spec string) func(*kit.Scenario, *kit.Webhook) {
	return func(s *kit.Scenario, _ *kit.Webhook) {
		s.Delete(s.Service())
		if spec != "" {
			s.Deploy(strings.Replace(s.Service(), "{type: ExternalName, externalName: localhost}", strings.ReplaceAll(spec, "PORT", strconv.Itoa(s.Port)), 1))
			s.Deploy(endpointSlice(s, 1, s.Port, false))
		}
	}
}

func serve(issue func(*kit.Scenario) testcert.Cert) func(*kit.Scenario, *kit.Webhook) {
	return func(s *kit.Scenario, webhook *kit.Webhook) { webhook.Serve(issue(s).TLS()) }
}

// dimensions begin with their healthy condition. No Service has a ready endpoint, which the API server would dial.
var dimensions = [][]condition{
	{
		{"TLS", true, func(*kit.Scenario, *kit.Webhook) {}},
		{"closed", false, func(s *kit.Scenario, _ *kit.Webhook) { s.Port = 1 }},
		{"an alert", false, func(_ *kit.Scenario, webhook *kit.Webhook) { webhook.RefusesAll.Store(true) }},
		{"only errors", false, func(_ *kit.Scenario, webhook *kit.Webhook) { webhook.FailsAll.Store(true) }},
		{"plain HTTP", false, func(s *kit.Scenario, _ *kit.Webhook) {
			plain := httptest.NewServer(http.NotFoundHandler())
			s.T.Cleanup(plain.Close)
			s.Port = int(netip.MustParseAddrPort(plain.Listener.Addr().String()).Port())
		}},
	}, {
		{"a Service", true, func(*kit.Scenario, *kit.Webhook) {}},
		{"no Service", false, service("")},
		{"another port", false, service("{ports: [{name: https, port: 2}]}")},
		{"no ready endpoint", false, service("{ports: [{name: https, port: PORT}]}")},
	}, {
		{"a good certificate", true, func(*kit.Scenario, *kit.Webhook) {}},
		{"another CA", false, serve(func(s *kit.Scenario) testcert.Cert { return testcert.NewCA("other").Issue(s.DNSName()) })},
		{"expired", false, serve(func(s *kit.Scenario) testcert.Cert { return s.CA.IssueUntil(time.Now().Add(-time.Hour), s.DNSName()) })},
		{"another name", false, serve(func(s *kit.Scenario) testcert.Cert { return s.CA.Issue("typo.svc") })},
		{"for clients", false, serve(func(s *kit.Scenario) testcert.Cert {
			return s.CA.IssueOdd(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }, s.DNSName())
		})},
	}, {
		{"its CA", true, func(*kit.Scenario, *kit.Webhook) {}},
		{"a wrong CA", false, func(s *kit.Scenario, _ *kit.Webhook) { s.CA = testcert.NewCA("wrong") }},
	},
}

// worlds has each fault alone, and then random mixtures.
func worlds(random *rand.Rand) (all [][]condition) {
	healthy := make([]condition, len(dimensions))
	for i, dimension := range dimensions {
		healthy[i] = dimension[0]
	}
	all = append(all, healthy, healthy)
	for i, dimension := range dimensions {
		for _, fault := range dimension[1:] {
			all = append(all, slices.Replace(slices.Clone(healthy), i, i+1, fault))
		}
	}
	for range 6 {
		var world []condition
		for _, dimension := range dimensions {
			world = append(world, dimension[random.IntN(2)*random.IntN(len(dimension))])
		}
		all = append(all, world)
	}
	return all
}

func TestEverySignalAgreesWithARealCall(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(19, 5))
	// This one fails a call to a Service without endpoints before it dials, but cannot call an externalName.
	usual, routing := suite.New(t), kit.NewScenario(t, suite.Apart(t, "enable-aggregator-routing=true"), suite.Binary)
	controllers := map[*kit.Cluster]*kit.Controller{}
	for _, s := range []*kit.Scenario{usual, routing} {
		controllers[s.Cluster] = s.Install("cert-manager-annotations").Run()
	}
	for i, world := range worlds(random) {
		var names []string
		for _, c := range world {
			names = append(names, c.name)
		}
		t.Run(strings.Join(names, ", "), func(t *testing.T) {
			cluster := usual.Cluster
			if slices.Contains(names, "no ready endpoint") {
				cluster = routing.Cluster
			}
			s, controller, passes := kit.NewScenario(t, cluster, suite.Binary), controllers[cluster], true
			webhook := s.ServeWebhook()
			for _, c := range world {
				c.set(s, webhook)
				passes = passes && c.passes
			}
			// Without a conversion at first, so that the API server can store an object.
			s.Deploy(s.CRD(""), s.SharedSecret("ca", s.CA.PEM()))
			s.StoreWidgets("converted")
			key, metadata := `name="main",namespace="`+s.Namespace+`"`, ""
			if annotated := i%2 == 1; annotated {
				key, metadata = `name="`+target.InjectFromSecret+"="+s.Namespace+`/ca",namespace=""`, s.InjectorAnnotation()
			} else {
				s.Deploy(s.Injection())
			}
			s.Deploy(kit.WithMetadata(s.Webhooks(target.Validating, "a"), metadata), kit.WithMetadata(s.Target(target.CRD), metadata), kit.WithMetadata(s.Target(target.APIService), metadata))
			s.AwaitBundle(s.CA.PEM(), target.Validating, target.CRD, target.APIService)

			for _, call := range []func() error{s.Admit, s.Convert, s.Aggregate} {
				s.Eventually(func() bool { return call() == nil }).Should(Equal(passes))
			}
			// failing counts the slots that are seen to. Where no probe shows the fault, only the APIService itself does.
			want, failing := metav1.ConditionFalse, 3
			switch {
			case passes:
				want, failing = metav1.ConditionTrue, 0
			case world[0].name == "closed" && world[1].passes:
				want, failing = metav1.ConditionUnknown, 1 // a NetworkPolicy would look the same
			case world[0].name == "only errors" && world[1].passes && world[2].passes && world[3].passes:
				want, failing = metav1.ConditionTrue, 1
			}
			s.Eventually(controller.Metrics).Should(ContainSubstring(fmt.Sprintf(`cagraft_slots{%s,verified="False"} %d`, key, failing)))
			s.Eventually(func(g Gomega) {
				slots := explained(s, "apiservice/"+s.Ref(target.APIService).Name).Slots
				g.Expect(slots).To(ConsistOf(HaveField("Verified.Status", map[bool]metav1.ConditionStatus{true: "True", false: "False"}[passes])))
				if metadata == "" {
					g.Expect(conditions.GetReason(s.Get("main"), v1alpha1.VerifiedCondition)).To(Equal(slots[0].Verified.Reason))
				}
				g.Expect(explained(s, "validating/"+s.Name).Slots).To(ConsistOf(HaveField("Verified.Status", want)))
				result := s.Check("--strict", "-o=json")
				g.Expect(result.Code).To(Equal(min(failing, 1)), result.Stdout)
				g.Expect(strings.Count(result.Stdout, `"problem": "`+slots[0].Verified.Reason)).To(Equal(failing))
			}).Should(Succeed())
		})
	}
}

func warnings(s *kit.Scenario) func() []string {
	return func() []string {
		return slices.DeleteFunc(s.Events(), func(event string) bool { return !strings.HasPrefix(event, "Warning") })
	}
}

func TestAWrongServerThatFallsSilentStaysFalse(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook := s.ServeWebhook()
	webhook.Serve(testcert.NewCA("stale").Issue(s.DNSName()).TLS())
	s.Deploy(s.TLSSecret("ca", s.CA.PEM(), s.CA.Issue(s.DNSName()).PEM()), s.Injection())
	controller := s.Run()
	for i := range 5 {
		s.Deploy(s.Part(i).Target(target.Validating))
		s.AwaitReady(fmt.Sprint("into ", i+1))
	}
	s.AwaitVerified(v1alpha1.UnknownAuthorityReason)
	webhook.Close()
	s.AwaitVerified(v1alpha1.UnknownAuthorityReason, "The endpoint has not answered since")

	controller.Kill()
	s.Run()
	s.RequestReconcile()
	s.Consistently(func() bool { return conditions.IsFalse(s.Get("main"), v1alpha1.VerifiedCondition) }).Should(BeTrue())
	s.Expect(warnings(s)()).To(HaveLen(1+strings.Count(strings.Join(s.Events(), ""), "Warning TargetNotFound")), "one event for the server")
}

func TestNoServerWarnsOnlyOnceItHasLasted(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	clock := s.UseClock()
	s.ServeWebhook()
	s.Delete(s.Service())
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitVerified(v1alpha1.NoServerReason)
	s.Consistently(warnings(s)).Should(BeEmpty())
	clock.Advance(2 * time.Minute)
	s.Eventually(warnings(s)).Should(ConsistOf(HavePrefix("Warning NoServer")))
	s.Deploy(s.Service())
	s.Eventually(s.Events).Should(ContainElement(HavePrefix("Normal ServersTrusted")))
}

func TestARenewedCAInASecondSourceEndsTheWarning(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	old := s.CA.Renewed(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(time.Hour) })
	s.Deploy(s.Target(target.Validating), s.Source(old.PEM()), s.Secret("own", s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitReady("Warning: the CA", "add the CA's own Secret as a further source")
	overdue := func(ca testcert.Cert) OmegaMatcher {
		return MatchRegexp(`cagraft_bundle_overdue_timestamp_seconds{.*} \Q%g\E`, float64(ca.NotAfter.Add(-bundle.AlertNotice).Unix()))
	}
	s.Expect(controller.Metrics()).To(overdue(old))
	s.Deploy(s.Injection("sources: [{secret: {name: ca}}, {secret: {name: own}}]"))
	s.Expect(conditions.GetMessage(s.AwaitReady("2 certificates"), meta.ReadyCondition)).NotTo(ContainSubstring("Warning"))
	s.Expect(controller.Metrics()).To(overdue(s.CA))
	s.Expect(s.Check("--strict").Code).To(BeZero())
}

func TestOneThatIsCreatedSuspendedBlocksNoUpgrade(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Injection("suspend: true"))
	s.Eventually(s.Run().Metrics).Should(ContainSubstring(`type="OwnershipReleased"} 1`))
}

func TestARestoredWebhookConfigurationIsReported(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Kubectl(fromFlux(s.Target(target.Validating)), "create", "--field-manager=velero", "-f", "-")
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, "since the target was created or restored")
	s.Expect(s.Check().Code).To(Equal(1))

	s.Deploy(fromFlux(s.Target(target.Validating)))
	s.Expect(s.Check("--fix").Code).To(BeZero())
	s.Deploy(fromFlux(s.Webhooks(target.Validating, "a")))
	s.Expect(s.Slots(target.Validating)).To(HaveLen(1))
}

func TestAMissingCertificateOrServiceIsNamedWithoutACAInjection(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(kit.WithMetadata(s.WithBundle(s.CA.PEM()).WithService("typo").Webhooks(target.Validating, "a"), "annotations: {"+target.InjectFromCertificate+": "+s.Namespace+"/gone}"))
	s.Expect(findings(s, 0)).To(ConsistOf(HaveField("Problem", check.NoServer), HaveField("Problem", check.SourceNotFound)))
	s.Expect(s.Cagraft(s.Cluster.Kubeconfig, "", "migrate").Stderr).To(And(ContainSubstring("/gone, which does not exist"), ContainSubstring("/typo does not exist")))
}

func TestAGoodServerThatFallsSilentIsNotHeldToItsOldCertificate(t *testing.T) {
	t.Parallel()
	s, next := suite.New(t), testcert.NewCA("next")
	webhook := s.ServeWebhook()
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("interval: 1s"))
	s.Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	webhook.Close()
	s.AwaitVerified(v1alpha1.NoEvidenceReason, "gave no answer")
	s.Deploy(s.TLSSecret("ca", next.PEM(), next.Issue(s.DNSName()).PEM()))
	s.AwaitBundle(next.PEM(), target.Validating)
	s.AwaitVerified(v1alpha1.CertificateTrustedReason)
}

func TestASlotThatMovesToAnotherTenant(t *testing.T) {
	t.Parallel()
	s, other := suite.New(t), suite.New(t)
	webhook := other.ServeWebhook()
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitReady()

	t.Log("its old one is told, and learns nothing of the new server")
	s.Deploy(s.Header(target.Validating) + "webhooks:\n" + s.Webhook("a", other.ViaService("/admit")))
	s.Expect(s.AwaitReady("moved to Service").Status.Servers).To(BeEmpty())
	s.Consistently(webhook.Handshakes.Load).Should(BeZero())

	t.Log("its old CA goes once the new server is seen")
	other.Deploy(other.Source(other.CA.PEM()), other.Injection("rotation: {overlap: 1h}"))
	s.AwaitBundle(other.CA.PEM(), target.Validating)
}
