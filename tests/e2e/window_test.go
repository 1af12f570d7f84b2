//go:build e2e

package e2e

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// holdWindowOpen has the API server refuse each release of the scenario's targets, until the function that it returns is called.
func holdWindowOpen(s *kit.Scenario) func() {
	policy := fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {app: %[1]s}}
    resourceRules: [{apiGroups: ["*"], apiVersions: [v1], resources: ["*"], operations: [UPDATE]}]
  matchConditions: [{name: ours, expression: "request.options.?fieldManager.orValue('') == 'cagraft'"}]
  validations: [{expression: object.metadata.generation != oldObject.metadata.generation, message: the window stays open}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, s.Name)
	control := s.For(s.Part(99))
	s.Deploy(policy, control.Webhooks(target.Validating))
	s.Eventually(func() error {
		return s.Cluster.Patch(s.Ctx, control.Live(target.Validating), kit.Annotation("a", "b"), client.FieldOwner("cagraft"), client.DryRunAll)
	}).Should(MatchError(ContainSubstring("the window stays open")))
	s.Delete(control.Webhooks(target.Validating))
	end := sync.OnceFunc(func() { s.Delete(policy) })
	s.T.Cleanup(end)
	return end
}

func TestEachUpgradePassesInTheWindow(t *testing.T) {
	t.Parallel()
	// Both answer a rejection by deleting the CRDs.
	for kind, start := range map[string]func(*kit.Scenario) func(...string) *repo{
		ownership.Kustomization: func(s *kit.Scenario) func(...string) *repo { return newRepo(s, "operator", "force: true").push },
		ownership.HelmRelease: func(s *kit.Scenario) func(...string) *repo {
			return newRelease(s, actions(true, noWait, uninstalls)).publish
		},
	} {
		t.Run(kind, func(t *testing.T) {
			s, upgrades := suite.New(t), kit.Upgrades()
			s.ServeWebhook()
			deploy := start(s)
			deploy(commit(s, upgrades, false)...).awaitReady()
			release := holdWindowOpen(s)
			controller := s.Run("--max-retry-delay=1s", "--trusted-namespaces="+s.Namespace)
			uids := map[int]types.UID{}
			for i, upgrade := range upgrades {
				part := s.For(s.Part(i))
				part.AwaitWindow(upgrade.Kind)
				uids[i] = part.Live(upgrade.Kind).GetUID()
				if upgrade.Kind == target.CRD {
					part.StoreWidgets("one")
				}
			}
			controller.Kill()

			deploy(commit(s, upgrades, true)...).awaitReady()

			release()
			s.Run("--max-retry-delay=1s", "--trusted-namespaces="+s.Namespace)
			s.AwaitReady("skipped 4")
			for i, upgrade := range upgrades {
				part := s.For(s.Part(i))
				want, err := target.BuiltIn.From(s.Parse(upgrade.After(part.App))[0])
				s.Expect(part.Slots(upgrade.Kind), err).To(HaveLen(len(want.Slots)), upgrade.Name)
				s.Expect(part.Live(upgrade.Kind).GetUID()).To(Equal(uids[i]), upgrade.Name)
				if len(want.Slots) > 0 {
					part.AwaitBundle(s.CA.PEM(), upgrade.Kind)
				}
				if upgrade.Kind == target.CRD {
					s.Eventually(part.Widgets).WithArguments("v1").Should(ConsistOf("one"), upgrade.Name)
				}
			}
		})
	}
}

func TestADriftCorrectionInTheWindowIsRepaired(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	release := newRelease(s, actions(true, noWait), correctsDrift).publish(s.Target(target.CRD)).awaitReady()
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	valve := kit.NewValve().Shut()
	defer valve.Open()
	s.RunWith(valve.OnRequests(kit.Request.IsRelease))
	s.AwaitWindow(target.CRD)

	release.reconcile()
	s.Eventually(s.Values).WithArguments(target.CRD).Should(ConsistOf(""))
	valve.Open()
	began := time.Now()
	s.AwaitBundle(s.CA.PEM(), target.CRD)
	t.Log("repaired after", time.Since(began))

	release.reconcile().awaitReady()
	s.Expect(s.Values(target.CRD)).To(ConsistOf(s.CA.PEM()))
	s.Expect(conditions.Has(s.AwaitReady(), v1alpha1.ContestedCondition)).To(BeFalse())
}

func TestPatchModeWarnsWhereItsWindowCouldCostData(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	git := newRepo(s, "operator").push(s.Target(target.CRD), s.Source(s.CA.PEM()), s.Injection()).awaitReady()
	clock := s.UseClock()
	controller := s.Run("--server-side-apply=false")
	s.AwaitReady()
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
	controller.AwaitQuiet()

	git.configure("force: true")
	clock.Advance(30 * time.Second)
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.WriteMayBlockReason, "DATA LOSS", "--server-side-apply=auto")
	controller.Shutdown()

	controller = s.Run("--server-side-apply=auto")
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
	controller.Shutdown()
	s.UsePolicies("admission-policy")
	s.Run("--server-side-apply=false")
	s.RequestReconcile()
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
}
