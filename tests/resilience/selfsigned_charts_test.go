package resilience

import (
	"crypto/tls"
	"crypto/x509"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func secretKeys(s *kit.Scenario) func() []string {
	return func() []string { return slices.Sorted(maps.Keys(s.IssuedTLS().Data)) }
}

func TestASelfSignedCertificateForURLsAndIPAddresses(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook := s.ServeWebhook()
	s.FollowSecret(webhook)
	s.Deploy(s.Header(target.Validating)+"webhooks:\n"+s.Webhook("a", s.ViaURL("/admit"))+s.Webhook("b", strings.Replace(s.ViaURL("/admit"), "127.0.0.1", "LocalHost", 1)),
		strings.Replace(selfSigned(s, `dnsNames: [127.0.0.2, "0:0::1"]`), "service: widget-webhook", "name: "+s.Name, 1))
	s.Install("self-signed").Run("--trusted-namespaces=" + s.Namespace)

	s.AwaitReady()

	s.Expect(s.ServingPair()).To(And(HaveField("Leaf.DNSNames", ConsistOf("localhost")), HaveField("Leaf.IPAddresses", HaveLen(3))))
	s.Expect(s.StartTraffic(webhook).Failures()).To(BeEmpty())
}

func TestTheKeysOfTheSecretCanBeRenamed(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	const renamed = "keys: {certificate: cert, key: key, ca: ca}"
	s.Deploy(s.Target(target.Validating), selfSigned(s, ""))
	s.Install("self-signed").Run()
	first := expectTrusted(s, target.Validating)

	t.Log("a Secret of the type for TLS keeps the two keys that this needs")
	s.Deploy(selfSigned(s, renamed))
	s.Eventually(secretKeys(s)).Should(Equal([]string{"ca", "cert", "key", "tls.crt", "tls.key"}))
	s.Expect(tls.X509KeyPair(s.IssuedTLS().Data["cert"], s.IssuedTLS().Data["key"])).To(HaveField("Leaf.Raw", first.Raw))

	s.Kubectl("", "delete", "secret", "tls")
	s.Eventually(secretKeys(s)).Should(Equal([]string{"ca", "cert", "key"}))
	s.Expect(s.IssuedTLS().Type).To(Equal(corev1.SecretTypeOpaque))
	s.AwaitReady("2 certificates")
	s.AwaitVerified(v1alpha1.CertificateTrustedReason)
}

func TestAnEmptySecretOfAChartIsFilled(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{"no data": "", "empty keys": "type: kubernetes.io/tls\ndata: {tls.crt: '', tls.key: ''}"} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			deploy := func(version string) {
				s.Kubectl("apiVersion: v1\nkind: Secret\nmetadata: {name: tls, labels: {app.kubernetes.io/managed-by: Helm, version: "+version+"}}\n"+content,
					"apply", "--server-side", "--field-manager=helm", "-f", "-")
			}
			released := func() {
				s.Eventually(s.IssuedTLS).Should(And(HaveField("Data", HaveKeyWithValue("tls.key", Not(BeEmpty()))), HaveField("ManagedFields", ConsistOf(HaveField("Manager", "helm")))))
			}
			deploy("one")
			s.Deploy(s.Target(target.Validating), selfSigned(s, ""))
			s.Install("self-signed").Run()
			first := expectTrusted(s, target.Validating)
			released()

			deploy("two")

			released()
			s.Expect(expectTrusted(s, target.Validating).Raw).To(Equal(first.Raw))
			s.Expect(s.IssuedTLS().Labels).To(HaveKeyWithValue("app.kubernetes.io/managed-by", "Helm"))
			s.AwaitReady("1 certificate")
		})
	}
}

func TestANameStaysWhileItsTargetIsAway(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	clock := s.UseClock()
	second := s.Header(target.Mutating) + "webhooks:\n" + s.Webhook("a", "service: {namespace: "+s.Namespace+", name: second}")
	s.Deploy(s.Target(target.Validating), second, strings.Replace(selfSigned(s, ""), "service: widget-webhook", "name: "+s.Name, 1))
	installation := s.Install("self-signed", "no-leader-election")
	controller := installation.Run()
	s.AwaitReady("into 2 targets")
	version := s.IssuedTLS().ResourceVersion

	s.Delete(second)
	s.AwaitReady("into 1 target")
	controller.Kill()
	installation.Run()
	s.RequestReconcile()
	s.Consistently(s.IssuedTLS).Should(HaveField("ResourceVersion", version))

	clock.Advance(61 * time.Minute)
	s.Eventually(s.ServingPair).Should(HaveField("Leaf.DNSNames", ConsistOf(s.DNSName())))
}

func TestAWebhookThatInterceptsItsOwnSecret(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.ServeWebhook()
	inNamespace := "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + s.Namespace + "}}"
	s.Deploy(s.Guard(s.ViaService("/admit"), inNamespace, "secrets"))
	s.Eventually(s.TryDeploy).WithArguments(s.Secret("any", "")).ShouldNot(Succeed())
	s.Deploy(selfSigned(s, ""))
	s.Install("self-signed").Run()

	failed := s.AwaitFailure(v1alpha1.InjectionFailedReason, `webhook "guard.widgets.example.com" intercepts Secret tls`)
	_, remedy, _ := strings.Cut(conditions.GetMessage(failed, meta.ReadyCondition), "objectSelector with ")
	remedy, _, _ = strings.Cut(remedy, "}")

	s.Deploy(s.Guard(s.ViaService("/admit"), inNamespace+"\n    objectSelector: {matchExpressions: ["+remedy+"}]}", "secrets"))
	s.AwaitReady()
}

func TestADeletedSecretsCAGoesWhileAnotherSourceIsMissing(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("sources: [{secret: {name: ca}}, {selfSigned: {secretName: tls}}]"))
	installation := s.Install("self-signed", "no-leader-election")
	controller := installation.Run()
	s.AwaitReady("2 certificates")
	compromised := string(s.IssuedTLS().Data["ca.crt"])
	controller.Shutdown()

	s.Kubectl("", "delete", "secret", "ca", "tls")
	installation.Run()

	expectTrusted(s, target.Validating)
	s.Eventually(s.Values).WithArguments(target.Validating).Should(HaveEach(And(ContainSubstring(s.CA.PEM()), Not(ContainSubstring(compromised)))))
}

func TestOneCertificateForBothRoles(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), selfSigned(s, ""))
	s.Install("self-signed").Run()
	s.Expect(expectTrusted(s, target.Validating).ExtKeyUsage).To(ConsistOf(x509.ExtKeyUsageServerAuth))
	s.Deploy(selfSigned(s, "clientAuth: true"))
	s.Eventually(func(g Gomega) {
		asClient := x509.VerifyOptions{Roots: bundle.Pool(string(s.IssuedTLS().Data["ca.crt"])), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		g.Expect(expectTrusted(s, target.Validating).Verify(asClient)).NotTo(BeEmpty())
	}).Should(Succeed())
}
