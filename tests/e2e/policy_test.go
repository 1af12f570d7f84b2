//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestWithThePolicyAllTenRowsPass(t *testing.T) {
	t.Parallel()
	s, upgrades := suite.New(t), append(kit.Upgrades(), kit.APIServiceUpgrades()...)
	controller := s.Run("--trusted-namespaces=" + s.Namespace)
	git := newRepo(s, "operator").push(commit(s, upgrades, false)...).awaitReady()
	s.AwaitReady(fmt.Sprintf("into %d targets", len(upgrades)))
	controller.Shutdown()
	git.push(commit(s, upgrades, true)...).awaitFailure("APIService", "caBundle")

	s.UsePolicies("admission-policy")

	git.reconcile().awaitReady()
	expectKept(s, upgrades)
}

func TestThePolicyClosesTheWindow(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	git := newRepo(s, "operator", "force: true").push(s.Target(target.CRD)).awaitReady()
	uid := s.Live(target.CRD).GetUID()
	s.UsePolicies("admission-policy")
	s.Deploy(s.Source(s.CA.PEM()), s.Injection(byName(s.App, target.CRD)))
	valve := kit.NewValve().Shut()
	defer valve.Open()
	s.RunWith(valve.OnRequests(kit.Request.IsRelease))
	s.AwaitBundle(s.CA.PEM(), target.CRD)

	git.push(s.CRD("")).awaitReady()

	s.Expect(s.Live(target.CRD).GetUID()).To(Equal(uid))
}

func TestThePolicyAloneBeatsARunningCainjector(t *testing.T) {
	t.Parallel()
	for _, component := range []string{"admission-policy", "admission-policy-v1beta1"} {
		t.Run(component, func(t *testing.T) {
			s := suite.New(t)
			annotated := func(manifest string) string { return kit.WithMetadata(manifest, s.InjectorAnnotation()) }
			s.Deploy(s.SharedSecret("ca", s.CA.PEM()))
			git := newRepo(s, "operator", "retryInterval: 2s").push(annotated(s.Target(target.CRD)), annotated(s.Target(target.Validating))).awaitReady()
			s.Expect(s.Cluster.InstallCertManager(s.Ctx)).To(Succeed())
			cainjector, err := s.Cluster.StartCainjector(s.Cluster.Kubeconfig)
			s.Expect(err).NotTo(HaveOccurred())
			defer cainjector.Kill()
			s.AwaitBundle(s.CA.PEM(), target.CRD, target.Validating)
			s.Expect(s.TryDeploy(s.Webhooks(target.Validating, "b"))).To(MatchError(ContainSubstring("sideEffects: Required value")))
			git.push(s.CRD(""), annotated(s.Webhooks(target.Validating, "b"))).awaitFailure(blocked)

			s.UsePolicies(component)

			git.awaitReady()
			s.Expect(s.Live(target.CRD).GetAnnotations()).To(BeEmpty())
			s.Expect(s.Values(target.Validating)).To(ConsistOf(s.CA.PEM()))
		})
	}
}
