package resilience

import (
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func selfSigned(s *kit.Scenario, fields string) string {
	return s.Injection("sources: [{selfSigned: {secretName: tls, "+fields+"}}]", "rotation: {overlap: 1h}")
}

// often renews every five seconds, far from any expiry.
const often = "duration: 1h, renewBefore: 59m55s"

// expectTrusted verifies the serving certificate as the API server would, for each slot.
func expectTrusted(s *kit.Scenario, kinds ...*target.Kind) *x509.Certificate {
	s.T.Helper()
	var leaf *x509.Certificate
	s.Eventually(func(g Gomega) {
		pair, err := s.ServingPair()
		g.Expect(err).NotTo(HaveOccurred())
		leaf = pair.Leaf
		for _, kind := range kinds {
			for _, slot := range s.Slots(kind) {
				roots := x509.NewCertPool()
				roots.AppendCertsFromPEM([]byte(slot.Value()))
				g.Expect(leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: slot.Service.Name + "." + slot.Service.Namespace + ".svc"})).NotTo(BeEmpty())
			}
		}
	}).Should(Succeed())
	return leaf
}

func TestSelfSigned(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Delete(s.Service())
	s.Deploy(selfSigned(s, ""))
	controller := s.Install("self-signed", "no-leader-election").Run("--log-level=trace")
	s.AwaitFailure(v1alpha1.TargetNotFoundReason, "dnsNames")

	s.Deploy(s.Targets())
	s.AwaitReady("into 4 targets")
	secret := s.IssuedTLS()
	s.Expect(secret.Type).To(Equal(corev1.SecretTypeTLS))
	s.Expect(slices.Sorted(maps.Keys(secret.Data))).To(Equal([]string{"ca.crt", "tls.crt", "tls.key"}))
	leaf := expectTrusted(s, target.BuiltIn...)
	s.Expect(leaf.DNSNames).To(ConsistOf(s.DNSName()))
	s.Expect(leaf.NotAfter).To(BeTemporally("~", time.Now().Add(365*24*time.Hour), time.Minute))

	t.Log("new names")
	s.Deploy(s.Target(target.Mutating)+s.Webhook("d", "service: {namespace: "+s.Namespace+", name: second}"),
		strings.Replace(selfSigned(s, "dnsNames: [widgets.example.com]"), "[{service: widget-webhook}]", "[{service: widget-webhook}, {service: second}]", 1))
	s.AwaitReady()
	s.Expect(s.ServingPair()).To(HaveField("Leaf.DNSNames", ConsistOf(s.DNSName(), "second."+s.Namespace+".svc", "widgets.example.com")))

	pair := s.ServingPair
	for _, damage := range [][]string{
		{"delete", "secret", "tls"},
		{"patch", "secret", "tls", "-p", `{"stringData": {"tls.key": "junk"}}`},
		{"patch", "secret", "tls", "-p", `{"data": {"ca.crt": null}}`},
	} {
		t.Log(damage)
		before := expectTrusted(s, target.BuiltIn...)
		s.Kubectl("", damage...)
		s.Eventually(pair).Should(HaveField("Leaf.Raw", Not(Equal(before.Raw))))
	}
	leaf = expectTrusted(s, target.BuiltIn...)
	s.AwaitReady()

	t.Log("the key goes nowhere else, and the Secret outlives the CAInjection")
	keyLine := strings.Split(string(s.IssuedTLS().Data["tls.key"]), "\n")[1]
	s.Expect(controller.Log() + fmt.Sprint(s.Events(), s.Get("main"), s.Values(target.CRD))).NotTo(ContainSubstring(keyLine))
	s.Expect(controller.Requests(func(r kit.Request) bool { return r.IsApply() && !r.IsTargetWrite() })).To(BeEmpty())
	s.Delete(s.Injection())
	s.Expect(s.IssuedTLS().OwnerReferences).To(BeEmpty())
	s.Consistently(pair).Should(HaveField("Leaf.Raw", leaf.Raw))
}

func TestSelfSignedNeedsItsComponent(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), selfSigned(s, ""))
	s.Run()
	s.AwaitFailure(v1alpha1.AccessDeniedReason, "config/components/self-signed")
}

func TestSelfSignedLeavesOtherSecretsAlone(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Secret("tls", s.CA.PEM()), selfSigned(s, ""))
	version := s.IssuedTLS().ResourceVersion
	s.Install("self-signed", "single-namespace").Run()

	s.AwaitFailure(v1alpha1.ConflictReason, "did not make Secret tls")
	s.Expect(s.IssuedTLS().ResourceVersion).To(Equal(version))
	s.Expect(s.Values(target.Validating)).To(HaveEach(""))

	s.Delete(s.Secret("tls", ""))
	s.AwaitReady()
	s.Deploy(strings.Replace(selfSigned(s, ""), "name: main", "name: second", 1))
	s.Await("second", meta.ReadyCondition, v1alpha1.ConflictReason, "for CAInjection main")
}

func TestRenewalsUnderTrafficWithACrash(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook := s.ServeWebhook()
	switches := s.FollowSecret(webhook)
	s.Deploy(s.Webhooks(target.Validating, "a"), selfSigned(s, ""))
	installation := s.Install("self-signed", "no-leader-election")
	controller := installation.Run()
	traffic := s.StartTraffic(webhook)

	t.Log("it crashes with the next certificate made, and its CA not yet injected")
	valve := kit.NewValve().Shut()
	defer valve.Open()
	controller.Intercept(func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
		if r.IsInjection() {
			forward = func(http.ResponseWriter) {}
		}
		valve.OnRequests(kit.Request.IsInjection)(w, r, forward)
	})
	s.Deploy(selfSigned(s, often))
	s.Eventually(func() map[string][]byte { return s.IssuedTLS().Data }).Should(HaveKey("next-tls.crt"))
	staged := string(s.IssuedTLS().Data["next-tls.crt"])
	s.Consistently(switches).WithTimeout(3 * time.Second).Should(BeEquivalentTo(1))
	controller.Kill()
	installation.Run()

	s.Eventually(func() string { return string(s.IssuedTLS().Data["tls.crt"]) }).Should(Equal(staged))
	s.Eventually(switches).Should(BeNumerically(">=", 4))
	s.Expect(traffic.Failures()).To(BeEmpty())
}

func TestAnUnwritableTargetDoesNotLetTheCertificateExpire(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook := s.ServeWebhook()
	s.FollowSecret(webhook)
	s.Deploy(s.Webhooks(target.Validating, "a"), s.Target(target.CRD), selfSigned(s, "duration: 4m, renewBefore: 2m"))
	refuse, _ := kit.Times(1000, func(r kit.Request) bool { return r.IsInjection() && strings.Contains(r.Path, "customresource") },
		kit.Refusal(http.StatusForbidden, metav1.StatusReasonForbidden))
	clock := s.UseClock() // by less than a certificate is backdated, so that the API server takes it
	s.Install("self-signed").Launch(refuse)
	traffic := s.StartTraffic(webhook)
	first := expectTrusted(s, target.Validating)

	s.AwaitFailure(v1alpha1.InjectionFailedReason, s.Ref(target.CRD).String())

	t.Log("the renewal waits for that target")
	clock.Advance(2 * time.Minute)
	s.Eventually(func() int { return strings.Count(s.Values(target.Validating)[0], "BEGIN") }).Should(Equal(2))
	s.Consistently(func() []byte { return expectTrusted(s, target.Validating).Raw }).WithTimeout(3 * time.Second).Should(Equal(first.Raw))

	t.Log("but not until the certificate expires")
	clock.Advance(90 * time.Second)
	s.Eventually(s.Events).Should(ContainElement(MatchRegexp("^Warning Issued: .*some targets lack its CA")))
	s.Expect(clock.Now()).To(BeTemporally("<", first.NotAfter))
	s.Expect(expectTrusted(s, target.Validating).NotAfter).To(BeTemporally(">", first.NotAfter))
	s.Expect(traffic.Failures()).To(BeEmpty())
}

func TestReplicasEndWithOneKeyPair(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook := s.ServeWebhook()
	switches := s.FollowSecret(webhook)
	installation := s.Install("self-signed", "no-leader-election")
	replicas := []*kit.Controller{installation.Run(), installation.Run(), installation.Run()}

	s.Deploy(s.Targets(), selfSigned(s, ""))
	s.AwaitReady("1 certificate into 4 targets")
	traffic := s.StartTraffic(webhook)
	s.Deploy(selfSigned(s, "dnsNames: [more.example.com]"))
	s.AwaitReady("2 certificates into 4 targets")

	for _, replica := range replicas {
		replica.AwaitQuiet()
	}
	expectTrusted(s, target.BuiltIn...)
	s.Expect(switches()).To(BeEquivalentTo(2))
	s.Expect(traffic.Failures()).To(BeEmpty())
}

func TestARenewalDoesNotWaitForAnotherSource(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	both := func(fields string) string {
		return s.Injection("sources: [{secret: {name: ca}}, {selfSigned: {secretName: tls, " + fields + "}}]")
	}
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), both(""))
	s.Install("self-signed").Run()
	s.AwaitReady("2 certificates")
	s.Delete(s.Source(""))
	s.AwaitFailure(v1alpha1.SourceNotFoundReason)

	s.Deploy(both("dnsNames: [more.example.com]"))

	s.Eventually(func() []string { return expectTrusted(s, target.Validating).DNSNames }).Should(HaveLen(2))
	s.Expect(s.Values(target.Validating)).To(HaveEach(ContainSubstring(s.CA.PEM())))
}
