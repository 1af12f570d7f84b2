//go:build e2e

package e2e

import (
	"crypto/tls"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func (l *life) selfSigned(lines ...string) string {
	return l.Injection(append(lines, "sources: [{selfSigned: {secretName: tls}}]", "rotation: {overlap: 1h}")...)
}

func (l *life) bareSecret() string {
	return "apiVersion: v1\nkind: Secret\nmetadata:\n  name: tls\n  namespace: " + l.Namespace + "\ntype: Opaque\n"
}

func aChartsSecretStaysTheCharts(l *life) {
	l.FollowSecret(l.webhook)
	l.Delete(l.Service())
	chart := kit.Docs(l.bareSecret(), l.Service())
	l.DeployAs("admin", l.selfSigned("targets: [{labelSelector: {matchLabels: {app: "+l.Name+"}}}]"))
	l.begin(l.App, chart).Failures()

	l.T.Log("a deletion gives one new key, which the next deploy keeps")
	first := l.IssuedTLS().Data["tls.key"]
	l.Expect(l.Cluster.Delete(l.Ctx, new(l.IssuedTLS()))).To(Succeed())
	l.AwaitReady("2 certificates")
	second := l.IssuedTLS().Data["tls.key"]
	l.Expect(second).NotTo(Equal(first))
	traffic := l.begin(l.App, chart, l.ConfigMap("next", "version", "2"))
	l.Consistently(l.IssuedTLS).Should(HaveField("Data", HaveKeyWithValue("tls.key", second)))
	l.Expect(traffic.Failures()).To(BeEmpty())

	l.T.Log("the app goes, and comes back")
	l.commit(l.ConfigMap("next", "version", "3"))
	l.Eventually(func() error {
		return l.Cluster.Get(l.Ctx, client.ObjectKey{Name: l.Ref(target.CRD).Name}, target.CRD.New())
	}).ShouldNot(Succeed())
	l.controller.AwaitQuiet()
	l.Expect(l.begin(l.App, chart).Failures()).To(BeEmpty())
}

func aSelfSignedServiceIsRenamed(l *life) {
	l.FollowSecret(l.webhook)
	renamed, keeper := l.WithService("renamed"), l.selfSigned("targets: [{service: widget-webhook}, {service: renamed}]")
	traffic := l.begin(l.App, keeper, renamed.Service())
	l.commit(keeper, renamed.Service(), l.For(renamed).Targets())
	l.AwaitVerified(v1alpha1.ServersTrustedReason)
	l.Expect(traffic.Failures()).To(BeEmpty())
}

func aSecretIsTakenOverFromCertgen(l *life) {
	const keys = "sources: [{selfSigned: {secretName: tls, keys: {certificate: cert, key: key, ca: ca}}}]"
	leaf := l.CA.Issue(l.DNSName())
	certgen := &corev1.Secret{StringData: map[string]string{"ca": l.CA.PEM(), "ca.crt": "for clients", "cert": leaf.PEM(), "key": leaf.KeyPEM()}}
	certgen.Namespace, certgen.Name = l.Namespace, "tls"
	l.Expect(l.Cluster.Create(l.Ctx, certgen, client.FieldOwner("kube-webhook-certgen"))).To(Succeed())
	l.commit(l.Targets())
	for _, kind := range target.BuiltIn {
		l.Overwrite(kind, "kube-webhook-certgen", l.CA.PEM())
	}
	traffic := l.StartTrafficToAllKinds(l.webhook)
	l.Every(10*time.Millisecond, func() {
		data := l.IssuedTLS().Data
		if pair, err := tls.X509KeyPair(data["cert"], data["key"]); err == nil {
			l.webhook.Serve(pair)
		}
	})

	// Helm refuses an object that it did not create, so the remedy goes into a Kustomization beside the chart.
	git, keeper := newRepo(l.Scenario, "trust"), l.Injection(keys, "rotation: {overlap: 1h}")
	git.push(keeper).awaitReady()
	l.AwaitFailure(v1alpha1.ConflictReason, "commit a Secret of that name that has nothing but the annotation cagraft.dev/issued-for: main")
	git.push(keeper, kit.WithMetadata(l.bareSecret(), "annotations: {cagraft.dev/issued-for: main}")).awaitReady()
	l.Eventually(l.Events).Should(ContainElement(ContainSubstring("Switched to the next serving certificate")))
	git.reconcile().awaitReady()
	l.Expect(l.IssuedTLS().Data).To(HaveKeyWithValue("ca.crt", BeEquivalentTo("for clients")))
	l.Expect(string(l.IssuedTLS().Data["cert"])).To(And(Not(BeEmpty()), Not(Equal(leaf.PEM()))))
	l.Expect(traffic.Failures()).To(BeEmpty())
}
