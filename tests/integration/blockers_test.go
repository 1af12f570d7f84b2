package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestNothingChangesUntilTheUserPicksADeployer(t *testing.T) {
	t.Parallel()
	twoDeployers := func(t *testing.T) *kit.Scenario {
		t.Helper()
		s := suite.New(t)
		s.DeployAs("old", s.Target(target.CRD))
		s.Deploy(s.Target(target.CRD))
		return s
	}
	candidates := kit.Deployer + ", old"

	t.Run("in check", func(t *testing.T) {
		s := twoDeployers(t)
		before := s.Claims(target.CRD)
		s.Expect(findings(s, 1, "--fix")).To(ContainElement(And(HaveField("State", check.Blocks), HaveField("Message", ContainSubstring(candidates)))))
		s.Expect(s.Claims(target.CRD)).To(Equal(before))

		s.Expect(findings(s, 0, "--fix", "--deployer="+kit.Deployer)).To(ContainElement(And(HaveField("State", check.Fixed), HaveField("Manager", "old"))))
		s.Expect(s.Managers(target.CRD)).To(ContainElement("old"), "it keeps all outside the slot")
		s.Deploy(s.CRD(""))
		s.Expect(s.Slots(target.CRD)).To(BeEmpty())
	})
	t.Run("in a CAInjection", func(t *testing.T) {
		s := twoDeployers(t)
		s.Deploy(s.Source(s.CA.PEM()), s.Injection())
		s.Run()
		s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, candidates)

		s.Deploy(s.Injection("fieldOwnership: {takeOverFrom: [old]}"))
		s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
		s.Deploy(s.CRD(""))
		s.Expect(s.Slots(target.CRD)).To(BeEmpty())
	})
}

func TestStaleLabelsDoNotPickTheDeployer(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(fromFlux(s.Target(target.CRD)))
	// The stamps have whole seconds, and only an apply that changes something gets one.
	s.Eventually(func() []check.Finding {
		s.DeployAs("argocd-controller", kit.WithMetadata(s.Target(target.CRD), fmt.Sprintf("annotations: {at: '%d'}", time.Now().UnixNano())))
		return findings(s, 1)
	}).Should(ContainElement(HaveField("Message", ContainSubstring("which of argocd-controller, "+kit.Deployer))))
}

func TestARestoredCRDIsBlockedUntilFluxHasAppliedIt(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	manifest := fromFlux(s.Target(target.CRD))
	s.Expect(s.Cluster.Create(s.Ctx, s.Parse(manifest)[0], client.FieldOwner("velero"))).To(Succeed())
	s.Expect(s.TryDeploy(fromFlux(s.CRD("conversion: {strategy: None}")))).To(MatchError(apierrors.IsInvalid, "invalid"))
	s.Expect(findings(s, 1, "--fix")).To(ContainElement(And(
		HaveField("State", check.Blocks), HaveField("Manager", "velero"), HaveField("Message", ContainSubstring("so that Flux applies it once")))))

	s.Deploy(kit.WithMetadata(manifest, "annotations: {applied: once}"))
	s.Expect(findings(s, 0, "--fix")).To(ContainElement(And(HaveField("State", check.Fixed), HaveField("Manager", "velero"))))
	s.Deploy(fromFlux(s.CRD("conversion: {strategy: None}")))
	s.Expect(s.Slots(target.CRD)).To(BeEmpty())
}

func TestAKustomizationThatCannotBeReadMayForce(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(fromFlux(s.Target(target.CRD)), s.Source(s.CA.PEM()), s.Injection())
	s.Overwrite(target.CRD, "stranger", s.CA.PEM())
	s.Expect(s.Check().Stderr).To(ContainSubstring("note: it is unknown whether Kustomization flux-system/widgets has force: true"))

	controller := s.Run()
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, "unknown whether Kustomization flux-system/widgets has force: true", "not on this cluster")
	s.Expect(controller.Metrics()).To(MatchRegexp(`cagraft_crds_at_risk{force="true",.*} 0\ncagraft_crds_at_risk{force="unknown",.*} 1`))
}

func TestACAInjectionWithoutSources(t *testing.T) {
	t.Parallel()
	s, own := suite.New(t), testcert.NewCA("the operator's own").PEM()
	const claimsOnly = "targets: [{service: widget-webhook}]\nfieldOwnership: {takeOverFrom: [operator]}"
	s.Deploy(s.Targets(), s.CAInjection("claims", claimsOnly))
	controller := s.Run()
	s.Await("claims", meta.ReadyCondition, meta.SucceededReason, "injects nothing, since it has no spec.sources", "operator from 4 targets")
	s.Expect(controller.TargetWrites()).To(BeEmpty())

	for _, kind := range target.BuiltIn {
		s.DeployAs("operator", s.Injected(kind, own))
		s.Eventually(s.Managers).WithArguments(kind).ShouldNot(ContainElement("operator"))
	}
	s.AwaitBundle(own, target.BuiltIn...)
	s.Expect(controller.Requests(kit.Request.IsInjection)).To(BeEmpty())
	s.Deploy(s.CRD(""), s.Webhooks(target.Validating, "a"))
	s.Expect(s.Values(target.Validating)).To(ConsistOf(own))

	t.Log("a younger CAInjection that has sources gets the slots")
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	s.AwaitReady("into 3 targets")
	s.AwaitBundle(s.CA.PEM(), target.Validating, target.Mutating, target.APIService)
	s.Await("claims", meta.ReadyCondition, v1alpha1.ConflictReason, "belongs to CAInjection "+s.Namespace+"/main")
}

func TestTheAccessRuleHoldsWithoutSources(t *testing.T) {
	t.Parallel()
	victim, tenant := suite.New(t), suite.New(t)
	victim.Deploy(victim.Target(target.CRD))
	victim.Overwrite(target.CRD, "cainjector", victim.CA.PEM())
	tenant.Deploy(tenant.CAInjection("main", "targets: [{name: "+victim.Ref(target.CRD).Name+"}]"))
	controller := tenant.Run()

	denied := tenant.AwaitFailure(v1alpha1.AccessDeniedReason).Status.Targets[0].Message
	tenant.Expect(controller.TargetWrites()).To(BeEmpty())

	tenant.Kubectl("", kit.Command(denied)...)
	victim.Eventually(victim.Managers).WithArguments(target.CRD).ShouldNot(ContainElement("cainjector"))
}
