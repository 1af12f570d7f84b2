//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/testcert"
	"cagraft.dev/cagraft/tests/kit"
)

// installPolicy returns once the API server has loaded the policy, and removes
// it at the end of the test.
func installPolicy(s *kit.Scenario) { installPolicyFrom(s, "admission-policy") }

func installPolicyFrom(s *kit.Scenario, name string) {
	probe := s.For(s.Part(99))
	s.Deploy(probe.Target(target.CRD), probe.Target(target.APIService))
	s.DeployAs("probe", probe.Injected(target.CRD, s.CA.PEM()), probe.Injected(target.APIService, s.CA.PEM()))
	upgrade := func() error {
		_, err := s.Cluster.Kubectl(s.Ctx, kit.Docs(probe.CRD(""), probe.APIService("")),
			"apply", "--server-side", "--field-manager="+kit.Deployer, "--dry-run=server", "-f", "-")
		return err
	}
	s.Expect(upgrade()).NotTo(Succeed())

	component := kit.Root("config", "components", name)
	s.Kubectl("", "apply", "-k", component)
	s.T.Cleanup(func() {
		s.Kubectl("", "delete", "-k", component)
		s.Eventually(upgrade).Should(MatchError(And(ContainSubstring("CustomResourceDefinition"), ContainSubstring("APIService"))))
	})
	s.Eventually(upgrade).Should(Succeed())
}

func TestWithThePolicyAllTenRowsPass(t *testing.T) {
	s, upgrades := suite.New(t), append(kit.Upgrades(), kit.APIServiceUpgrades()...)
	controller := s.Run("--trusted-namespaces=" + s.Namespace)
	git := newRepo(s, "operator").push(commit(s, upgrades, false)...).awaitReady()
	s.AwaitReady(fmt.Sprintf("into %d targets", len(upgrades)))
	controller.Shutdown()
	git.push(commit(s, upgrades, true)...).awaitFailure("APIService", "caBundle")

	installPolicy(s)

	git.reconcile().awaitReady()
	expectKept(s, upgrades)
}

func TestThePolicyClosesTheWindow(t *testing.T) {
	s := suite.New(t)
	git := newRepo(s, "operator", "force: true").push(s.Target(target.CRD)).awaitReady()
	uid := s.Live(target.CRD).GetUID()
	installPolicy(s)
	s.Deploy(s.Source(s.CA.PEM()), s.Injection(byName(s.App, target.CRD)))
	defer holdRelease(s, target.CRD)()

	git.push(s.CRD("")).awaitReady()

	s.Expect(s.Live(target.CRD).GetUID()).To(Equal(uid))
}

func TestThePolicyBeatsARunningCainjector(t *testing.T) {
	s := suite.New(t)
	git := newRepo(s, "operator", "retryInterval: 2s").push(kit.WithMetadata(s.Target(target.CRD), s.InjectorAnnotation())).awaitReady()
	s.PlayCainjector(target.CRD)
	git.push(s.CRD("")).awaitFailure(blocked)

	installPolicyFrom(s, "admission-policy-v1beta1")

	git.awaitReady()
	s.Expect(s.Live(target.CRD).GetAnnotations()).To(BeEmpty())
}

func TestThePolicyStillRefusesRealMistakes(t *testing.T) {
	s := suite.New(t)
	installPolicy(s)
	s.Deploy(s.Target(target.CRD), s.Target(target.APIService))
	s.DeployAs("injector", s.Injected(target.CRD, s.CA.PEM()), s.Injected(target.APIService, s.CA.PEM()))

	for name, manifest := range map[string]string{
		"None beside a whole webhook": strings.Replace(s.Target(target.CRD), "strategy: Webhook", "strategy: None", 1),
		"Webhook without a webhook":   s.CRD("conversion: {strategy: Webhook}"),
		"insecure beside a new CA":    s.APIService(s.WithBundle(testcert.NewCA("new").PEM()).ViaService("") + ", insecureSkipTLSVerify: true"),
	} {
		s.Expect(s.TryDeploy(manifest)).To(MatchError(apierrors.IsInvalid, "IsInvalid"), name)
	}
	s.Deploy(s.Target(target.CRD), s.Target(target.APIService))
	s.AwaitBundle(s.CA.PEM(), target.CRD, target.APIService)
}
