//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// The first app stands for cert-manager: its webhook must admit an object of the second, which brings a namespace of its own.
func TestAClusterIsRebuiltFromWhatMigrateWrites(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook, dir := s.ServeWebhook(), t.TempDir()
	first, second := s.Part(1), s.Part(2)
	first.Namespace, second.Namespace = first.Name, second.Name
	webhook.Serve(s.CA.Issue(first.DNSName()).TLS())
	app := func(a kit.App) string {
		return kit.Docs(a.NamespaceManifest(), a.Service(), a.SharedSecret("ca", s.CA.PEM()), kit.WithMetadata(a.Target(target.Validating), a.InjectorAnnotation()))
	}
	issuer := strings.Replace(first.Gadget(), "namespace: "+first.Namespace, "namespace: "+second.Namespace, 1)
	t.Cleanup(func() {
		for _, a := range []kit.App{first, second} {
			s.Expect(s.Cluster.DeleteAllOf(s.Ctx, &v1alpha1.CAInjection{}, client.InNamespace(a.Namespace))).To(Succeed())
		}
	})
	all := kit.Docs(app(first), app(second))
	s.Expect(s.Cagraft("", all, "migrate", "-f", "-", "--output-dir", dir)).To(HaveField("Code", 0))
	s.Run()

	t.Log("one Kustomization for all CAInjections is stuck")
	platform := newRepo(s, "platform").push(app(first)).awaitReady()
	newRepo(s, "all").push(s.Cagraft("", all, "migrate", "-f", "-").Stdout).awaitFailure(`namespaces "` + second.Namespace + `" not found`)
	s.Expect(s.For(first).Values(target.Validating)).To(HaveEach(""))

	t.Log("one for each namespace, as in the docs, is not")
	cagraft, fleet := newRepo(s, "cagraft").push(s.ConfigMap("installed", "a", "b")), newRepo(s, "fleet", "suspend: true").pushFS(os.DirFS(dir))
	example := s.Example("guides/replace.md", "name: trust-cert-manager")
	for _, a := range []kit.App{first, second} {
		s.Deploy(strings.NewReplacer("./trust/", "./", "cert-manager", a.Namespace, "namespace: flux-system", "namespace: "+s.Namespace,
			"name: flux-system", "name: "+fleet.name, "retryInterval: 30s", "retryInterval: 1s").Replace(example))
	}
	cagraft.awaitReady()
	newRepo(s, "app", "retryInterval: 1s", "dependsOn: [{name: "+platform.name+"}]").push(app(second), issuer).awaitReady()
	s.Expect(webhook.Admissions.Load()).NotTo(BeZero())
	s.For(second).AwaitBundle(s.CA.PEM(), target.Validating)
	s.Kubectl("", "delete", "kustomization", "trust-"+first.Namespace, "trust-"+second.Namespace)
}

// withoutPlaceholders returns the lines of a deployer's spec that migrate prints for manifests.
func withoutPlaceholders(s *kit.Scenario, manifests ...string) string {
	s.T.Helper()
	result := s.Cagraft("", kit.Docs(manifests...), "migrate", "-f", "-", "--post-renderer")
	s.Expect(result.Code).To(BeZero(), result.Stderr)
	return strings.TrimPrefix(result.Stdout, "---\n")
}

func TestThePostRendererBreaksNoUpgrade(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.ServeWebhook()
	placeholder := s.WithBundle("\n")
	first := s.For(placeholder).Targets()
	release := newRelease(s, withoutPlaceholders(s, first), "install: {disableWait: true}", "upgrade: {disableWait: true}").publish(first).awaitReady()
	for _, version := range []struct {
		manifests []string
		hooks     []string
	}{
		{[]string{first}, []string{"a", "b", "c"}},
		{[]string{s.Targets()}, []string{"a", "b", "c"}},
		{[]string{placeholder.Target(target.CRD), placeholder.Webhooks(target.Mutating, "c", "new", "b", "further", "a")}, []string{"c", "new", "b", "further", "a"}},
		{[]string{s.CRD("conversion: {strategy: None}"), placeholder.Webhooks(target.Mutating, "b")}, []string{"b"}},
		{[]string{s.CRD(""), s.Webhooks(target.Mutating)}, nil},
	} {
		release.publish(version.manifests...).awaitReady()
		var hooks []string
		for _, slot := range s.Slots(target.Mutating) {
			hooks = append(hooks, strings.Split(slot.Name, ".")[0])
		}
		s.Expect(hooks).To(Equal(version.hooks))
		s.Expect(slices.Concat(s.Values(target.Mutating), s.Values(target.CRD))).NotTo(ContainElement("\n"))
		s.Expect(fmt.Sprint(s.Live(target.CRD), s.Live(target.Mutating))).NotTo(MatchRegexp("padding|strategy.cagraft"))
	}
}
