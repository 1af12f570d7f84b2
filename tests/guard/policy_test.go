package guard

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestEveryUpgradePassesOverAnotherInjectorsClaim(t *testing.T) {
	t.Parallel()
	for name, claim := range map[string]func(*kit.Scenario, *target.Kind){
		"by apply":  func(s *kit.Scenario, kind *target.Kind) { s.DeployAs("injector", s.Injected(kind, s.CA.PEM())) },
		"by update": func(s *kit.Scenario, kind *target.Kind) { s.Overwrite(kind, "injector", s.CA.PEM()) },
		"of which the list keys are left": func(s *kit.Scenario, kind *target.Kind) {
			s.DeployAs("injector", s.Injected(kind, testcert.NewCA("first").PEM()))
			s.Overwrite(kind, "second", s.CA.PEM())
		},
	} {
		t.Run(name, func(t *testing.T) {
			all := newScenario(t)
			for i, upgrade := range slices.Concat(kit.Upgrades(), kit.APIServiceUpgrades()) {
				s := all.For(all.Part(i))
				s.Deploy(upgrade.Before(s.App))
				claim(s, upgrade.Kind)

				s.Expect(s.TryDeploy(upgrade.After(s.App))).To(Succeed(), upgrade.Name)

				want, err := target.BuiltIn.From(s.Parse(upgrade.After(s.App))[0])
				s.Expect(s.Slots(upgrade.Kind), err).To(HaveLen(len(want.Slots)), upgrade.Name)
				kept := slices.DeleteFunc(s.Values(upgrade.Kind), func(value string) bool { return value != s.CA.PEM() })
				s.Expect(kept).To(HaveLen(upgrade.Kept), upgrade.Name)
			}
		})
	}
}

func TestEveryUpgradePassesOverGuardedSlots(t *testing.T) {
	t.Parallel()
	s, upgrades := newScenario(t), slices.Concat(kit.Upgrades(), kit.APIServiceUpgrades())
	for i, upgrade := range upgrades {
		s.Deploy(upgrade.Before(s.Part(i)))
	}
	s.Deploy(s.Source(s.CA.PEM()), s.Injection("targets: [{labelSelector: {matchLabels: {app: "+s.Name+"}}}]"))
	controller := s.Run("--guard", "--trusted-namespaces="+s.Namespace)
	s.AwaitGuarded()
	controller.Kill()

	for i, upgrade := range upgrades {
		part := s.For(s.Part(i))
		s.Expect(s.TryDeploy(upgrade.After(part.App))).To(Succeed(), upgrade.Name)
		s.Expect(part.Values(upgrade.Kind)).NotTo(ContainElement(Not(Equal(s.CA.PEM()))), upgrade.Name)
		s.Expect(guardedSlots(part, upgrade.Kind)()).To(HaveLen(len(part.Slots(upgrade.Kind))), upgrade.Name)
	}
}

func TestARealMistakeIsStillRefused(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	guarded(s, s.Targets()).Kill()
	for _, kind := range target.BuiltIn {
		s.DeployAs("injector", s.Injected(kind, s.CA.PEM()))
	}
	onlyAName := s.Webhooks(target.Validating, "a", "b") + "  - name: " + kit.Hook("c") + "\n"

	for name, manifest := range map[string]string{
		"None beside a whole webhook":  strings.Replace(s.Target(target.CRD), "strategy: Webhook", "strategy: None", 1),
		"Webhook without a webhook":    s.CRD("conversion: {strategy: Webhook}"),
		"insecure beside a new CA":     s.APIService(s.WithBundle(testcert.NewCA("new").PEM()).ViaService("") + ", insecureSkipTLSVerify: true"),
		"a webhook without an address": s.Webhooks(target.Validating, "a", "b") + s.Webhook("c", ""),
		"a webhook with only a name":   onlyAName,
		"a webhook that lacks a field": strings.Replace(s.Target(target.Mutating), "    sideEffects: None\n", "", 1),
	} {
		s.Expect(s.TryDeploy(manifest)).To(MatchError(apierrors.IsInvalid, "IsInvalid"), name)
		s.Expect(s.TryDeploy(manifest)).NotTo(MatchError(ContainSubstring("policy")), name)
	}
	s.Expect(s.Cluster.Kubectl(s.Ctx, onlyAName, "replace", "-f", "-")).Error().To(MatchError(ContainSubstring("Required value")))
}

func TestAllHoldsWithoutAWorkingPolicy(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*kit.Scenario) error{
		"deleted": func(s *kit.Scenario) error { return s.Cluster.ChangePolicies(s.Ctx, "delete", policies) },
		"failing": func(s *kit.Scenario) error {
			failOpen := strings.ReplaceAll(policies, "failurePolicy: Fail", "failurePolicy: Ignore")
			return s.Cluster.ChangePolicies(s.Ctx, "apply", regexp.MustCompile(`\b(object|oldObject)\.`).ReplaceAllString(failOpen, "$1.missing."))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			clock := s.UseClock()
			controller := guarded(s, s.Targets())
			restore := sync.OnceFunc(func() { s.Expect(s.Cluster.ChangePolicies(s.Ctx, "apply", policies)).To(Succeed()) })
			defer restore()
			failing := `cagraft_guard_failing{kind="` + target.CRD.Name + `"} `

			s.Expect(spoil(s)).To(Succeed())
			clock.Advance(20 * time.Second)

			s.Await("main", v1alpha1.GuardedCondition, v1alpha1.PolicyNotInEffectReason, kit.Quoted("The API server does not keep the bundle"), target.CRD.Name, target.APIService.Name, "config/components/guard")
			s.Expect(controller.Metrics()).To(And(ContainSubstring(failing+"1"), ContainSubstring(`type="Guarded"} 0`)))
			s.Eventually(s.Events).Should(ContainElement(HavePrefix("Warning PolicyNotInEffect")))
			next := testcert.NewCA("next").PEM()
			s.Deploy(s.Source(next))
			s.AwaitBundle(next, target.BuiltIn...)
			s.Overwrite(target.Mutating, "someone", "")
			s.AwaitBundle(next, target.Mutating)
			s.Deploy(s.CRD(""), s.Webhooks(target.Validating, "a"))
			s.Eventually(marksOf(s, target.CRD)).Should(BeEmpty())
			s.AwaitReady()

			restore()
			clock.Advance(20 * time.Second)
			s.AwaitGuarded()
			s.Eventually(controller.Metrics).Should(ContainSubstring(failing + "0"))
		})
	}
}

func TestASecondInstallationHasPoliciesOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	var second []string
	for _, u := range s.Parse(s.Overlay("nameSuffix: -second\nresources: [config/default]\ncomponents: [config/components/guard]")) {
		if strings.HasPrefix(u.GetKind(), "MutatingAdmissionPolicy") {
			manifest, err := u.MarshalJSON()
			s.Expect(u.GetName(), err).To(HaveSuffix("-second"))
			if u.GetKind() == "MutatingAdmissionPolicyBinding" {
				s.Expect(u.Object).To(HaveKeyWithValue("spec", HaveKeyWithValue("policyName", HaveSuffix("-second"))))
			}
			second = append(second, strings.ReplaceAll(string(manifest), `"Ignore"`, `"Fail"`))
		}
	}
	s.Expect(s.Cluster.ChangePolicies(s.Ctx, "create", strings.Join(second, ""))).To(Succeed())
	defer func() { s.Expect(s.Cluster.ChangePolicies(s.Ctx, "delete", strings.Join(second, ""))).To(Succeed()) }()
	guarded(s, s.Targets()).Kill()

	placeholder := s.WithBundle("\n")
	s.Deploy(placeholder.Target(target.CRD), placeholder.Target(target.APIService), placeholder.Webhooks(target.Validating, "b", "new"))

	s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
	s.Expect(strings.Split(marks(s, target.Validating), "\n")).To(HaveLen(2))
}
