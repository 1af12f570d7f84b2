//go:build cluster

// Package cluster tests the real image beside real pods, on a cluster that 'make test-cluster' is given.
package cluster

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/reviews"
	"cagraft.dev/cagraft/tests/testcert"
)

// patience allows for a kubelet, which brings a Secret to its pods within 90 seconds.
const patience = 170 * time.Second

type story struct {
	*kit.Scenario
	// secret is the one that the pods mount.
	secret string
	reload bool
}

func TestOnARealCluster(t *testing.T) {
	g := NewWithT(t)
	g.Expect(os.Getenv("CONTEXT")).NotTo(BeEmpty(), "run 'make test-cluster'")
	cluster, err := kit.Connect(os.Getenv("CONTEXT"), t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cluster.HasPolicies()).To(BeTrue(), "the guard needs Kubernetes 1.36")
	g.Expect(leftovers(t, cluster)).To(BeEmpty(), "the test would uninstall cagraft from this cluster; give it one without")

	manifests, uninstall := install(t, cluster)
	s := &story{Scenario: kit.NewScenario(t, cluster, ""), secret: "tls"}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.Kubectl("", "describe", "deployments,pods,endpointslices"))
		}
		s.Kubectl("", "delete", "namespace", s.Namespace, "--wait=false")
	})
	s.SetDefaultEventuallyTimeout(patience)
	s.SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	s.getStarted()
	s.begin()

	for _, step := range []struct {
		name string
		take func()
	}{
		{"the CA is replaced under pods that do not reload", s.replaceUnderStalePods},
		{"the CA is replaced under pods that do", func() { s.AwaitBundle(s.replaceCA().PEM(), kinds...) }},
		{"the pods move to a selfSigned certificate", s.moveToSelfSigned},
		{"that is renewed", s.renew},
		{"cagraft is restarted", func() { s.rollOutCagraft("", "rollout", "restart", "deployment/cagraft") }},
		{"cagraft is upgraded", func() { s.upgrade(manifests) }},
		{"the pods are rolled", s.roll},
	} {
		t.Log(step.name)
		traffic := s.StartCalling(s.call)
		step.take()
		s.AwaitVerified(v1alpha1.ServersTrustedReason)
		s.Expect(traffic.Failures()).To(BeEmpty(), step.name)
	}

	t.Log("the pods are scaled to zero and back")
	s.Kubectl("", "scale", "deployment/webhook", "--replicas=0")
	s.AwaitVerified(v1alpha1.NoServerReason, "no ready endpoint")
	s.Eventually(s.call).ShouldNot(Succeed())
	s.Kubectl("", "scale", "deployment/webhook", "--replicas=3")
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	s.Eventually(s.call).Should(Succeed())

	t.Log("cagraft is uninstalled")
	traffic := s.StartCalling(s.call)
	uninstall()
	s.Expect(traffic.Failures()).To(BeEmpty())
	s.Expect(leftovers(t, cluster)).To(BeEmpty())
	s.Eventually(func() []string {
		s.Deploy(s.WithBundle("\n").Target(target.Validating))
		return s.Values(target.Validating)
	}).Should(HaveEach("\n"), "no policy keeps the bundle")
}

var kinds = []*target.Kind{target.Validating, target.CRD}

func (s *story) call() error { return errors.Join(s.Admit(), s.Convert()) }

// getStarted deploys the app of the walk-through, and holds the output in the docs against the real one.
func (s *story) getStarted() {
	names := strings.NewReplacer("widget-system", s.Namespace, "{name: widgets}", "{name: "+s.Name+"}",
		"registry.example.com/platform/webhook:v0.1.0", os.Getenv("REGISTRY")+"/webhook:"+os.Getenv("TAG"))
	_, app, _ := strings.Cut(names.Replace(s.Example("getting-started.md", "# apps/widgets")), "\n---\n")
	s.Delete(s.Service())
	s.Deploy(app)
	s.Await("widgets", v1alpha1.VerifiedCondition, v1alpha1.ServersTrustedReason)

	page, err := os.ReadFile(kit.Root("docs", "getting-started.md"))
	s.Expect(err).NotTo(HaveOccurred())
	table := s.Kubectl("", "get", "cainj")
	s.T.Log("\n" + table)
	_, refusal := s.Cluster.Kubectl(s.Ctx, "", "-n", s.Namespace, "create", "job", "test", "--image=none")
	s.Expect(refusal).To(MatchError(ContainSubstring(reviews.Denial)))
	varying := regexp.MustCompile(`\S+Z|\d+[sm]\w*`)
	for _, output := range []string{table, strings.TrimPrefix(refusal.Error(), "kubectl: exit status 1: ")} {
		s.Expect(varying.ReplaceAllString(string(page), "")).To(ContainSubstring(varying.ReplaceAllString(output, "")))
	}
	s.Delete(app)
}

func (s *story) begin() {
	s.Port = 443
	s.issue(s.CA)
	s.Deploy(s.app(), s.WithBundle("\n").Target(target.Validating), s.Target(target.CRD), s.injection("secret: {name: tls}"))
	s.awaitPods()
	s.AwaitGuarded()
	s.StoreWidgets("converted")
	s.Eventually(s.call).Should(Succeed())
}

func (s *story) injection(source string) string {
	return s.Injection("sources: [{"+source+"}]", "rotation: {overlap: 5s}")
}

func (s *story) issue(ca testcert.Cert) {
	leaf := ca.Issue(s.DNSName())
	s.Deploy(s.TLSSecret("tls", ca.PEM(), leaf.PEM()) + fmt.Sprintf("stringData: {tls.key: %q}\n", leaf.KeyPEM()))
}

func (s *story) replaceCA() testcert.Cert {
	next := testcert.NewCA("next")
	s.issue(next)
	return next
}

func (s *story) replaceUnderStalePods() {
	next := s.replaceCA()
	s.AwaitReady("kept past the overlap")
	s.reload = true
	s.Deploy(s.app())
	s.awaitPods()
	s.AwaitBundle(next.PEM(), kinds...)
}

func (s *story) moveToSelfSigned() {
	s.Deploy(s.injection("selfSigned: {secretName: issued}"))
	s.AwaitReady("2 certificates")
	s.secret = "issued"
	s.Deploy(s.app())
	s.awaitPods()
	s.AwaitReady("1 certificate")
}

func (s *story) renew() {
	before := s.Values(target.CRD)[0]
	s.Deploy(s.injection("selfSigned: {secretName: issued, duration: 48h}"))
	// The old CA goes only once each pod serves the new certificate.
	s.Eventually(s.Values).WithArguments(target.CRD).ShouldNot(ContainElement(ContainSubstring(before)))
}

func (s *story) roll() {
	s.Kubectl("", "rollout", "restart", "deployment/webhook")
	s.awaitPods()
}

func (s *story) awaitPods() {
	s.Kubectl("", "rollout", "status", "deployment/webhook", "--timeout="+patience.String())
	s.Eventually(func() []v1alpha1.ServerStatus { return s.Get("main").Status.Servers }).Should(ConsistOf(HaveField("Message", "the certificate of 3 endpoints is trusted")))
}

func (s *story) app() string {
	return fmt.Sprintf(`apiVersion: v1
kind: Service
metadata: {name: widget-webhook, namespace: %[1]s}
spec: {selector: {app: webhook}, ports: [{port: 443, targetPort: 8443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: webhook, namespace: %[1]s}
spec:
  replicas: 3
  selector: {matchLabels: {app: webhook}}
  template:
    metadata: {labels: {app: webhook}}
    spec:
      volumes: [{name: tls, secret: {secretName: %[2]s}}]
      containers:
        - name: webhook
          image: %[3]s/webhook:%[4]s
          args: [-reload=%[5]t]
          volumeMounts: [{name: tls, mountPath: /tls}]
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
`, s.Namespace, s.secret, os.Getenv("REGISTRY"), os.Getenv("TAG"), s.reload)
}
