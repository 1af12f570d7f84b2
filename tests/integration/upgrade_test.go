package integration

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestUpgradesPassWithTheControllerStopped(t *testing.T) {
	t.Parallel()
	for _, upgrade := range kit.Upgrades() {
		t.Run(upgrade.Name, func(t *testing.T) {
			s := suite.New(t)
			s.Deploy(upgrade.Before(s.App), s.Source(s.CA.PEM()), s.Injection("targets: [{name: "+s.Ref(upgrade.Kind).Name+"}]"))
			controller := s.Run("--trusted-namespaces=" + s.Namespace)
			s.AwaitReady("into 1 target")
			controller.Shutdown()

			s.Deploy(upgrade.After(s.App))

			kept := slices.DeleteFunc(s.Values(upgrade.Kind), func(value string) bool { return value != s.CA.PEM() })
			s.Expect(kept).To(HaveLen(upgrade.Kept))
		})
	}
}

func TestAClaimThatIsKeptBlocksUpgrades(t *testing.T) {
	t.Parallel()
	for _, upgrade := range kit.Upgrades() {
		t.Run(upgrade.Name+" after an Apply", func(t *testing.T) {
			s := suite.New(t)
			s.Deploy(upgrade.Before(s.App))
			s.DeployAs("other-injector", s.Injected(upgrade.Kind, s.CA.PEM()))
			s.Expect(s.TryDeploy(upgrade.After(s.App))).To(rejectedIf(upgrade.Blocked))
		})
		t.Run(upgrade.Name+" after an Update", func(t *testing.T) {
			s := suite.New(t)
			s.Deploy(upgrade.Before(s.App))
			s.Overwrite(upgrade.Kind, "other-injector", s.CA.PEM())
			s.Expect(s.TryDeploy(upgrade.After(s.App))).To(rejectedIf(upgrade.Blocked && upgrade.Kind == target.CRD))
		})
	}
}

func rejectedIf(rejected bool) OmegaMatcher {
	if rejected {
		return MatchError(apierrors.IsInvalid, "IsInvalid")
	}
	return Succeed()
}

func TestAnAPIServiceMustLoseItsBundleToTurnLocalOrInsecure(t *testing.T) {
	t.Parallel()
	for _, upgrade := range kit.APIServiceUpgrades() {
		t.Run(upgrade.Name, func(t *testing.T) {
			s := suite.New(t)
			s.Deploy(upgrade.Before(s.App), s.Source(s.CA.PEM()), s.Injection())
			s.Run()
			s.AwaitReady("into 1 target")
			s.Expect(s.TryDeploy(upgrade.After(s.App))).To(rejectedIf(true))

			s.Deploy(s.Injection("targets: [{service: widget-webhook, kind: CustomResourceDefinition}]"))
			s.AwaitFailure(v1alpha1.TargetNotFoundReason)
			s.Kubectl("", "patch", "apiservice", s.Ref(target.APIService).Name, "--type=json", "-p", `[{"op": "remove", "path": "/spec/caBundle"}]`)
			s.Deploy(upgrade.After(s.App))
		})
	}
}

func TestAStuckCRDIsFreedWithItsObjectsIntact(t *testing.T) {
	t.Parallel()
	for name, claim := range map[string]func(*kit.Scenario){
		"claim by Update": func(s *kit.Scenario) { s.Overwrite(target.CRD, "cainjector", s.CA.PEM()) },
		"claim by Apply":  func(s *kit.Scenario) { s.DeployAs("cainjector", s.Injected(target.CRD, s.CA.PEM())) },
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			s.ServeWebhook()
			s.Deploy(s.Target(target.CRD))
			claim(s)
			s.StoreWidgets("one", "two")
			uid := s.Live(target.CRD).GetUID()
			s.Expect(s.TryDeploy(s.CRD(""))).To(MatchError(ContainSubstring("spec.conversion.strategy: Required value")))

			s.Deploy(s.Source(s.CA.PEM()), s.Injection())
			controller := s.Run()
			s.AwaitReady()
			s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
			controller.Shutdown()

			s.Deploy(s.CRD(""))
			s.Expect(s.Live(target.CRD).GetUID()).To(Equal(uid))
			s.Eventually(s.Widgets).WithArguments("v1").Should(ConsistOf("one", "two"))
			s.Eventually(s.Widgets).WithArguments("v2").Should(ConsistOf("one", "two"))
		})
	}
}
