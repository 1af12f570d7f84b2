package integration

import (
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func fieldsOf(s *kit.Scenario, kind *target.Kind, manager string) string {
	var fields strings.Builder
	for _, entry := range s.Live(kind).GetManagedFields() {
		if entry.Manager == manager {
			fields.WriteString(entry.FieldsV1.GetRawString())
		}
	}
	return fields.String()
}

func TestTakeOverRemovesOnlyTheClaimOnTheBundle(t *testing.T) {
	t.Parallel()
	for name, claim := range map[string]func(s *kit.Scenario, kind *target.Kind, value string){
		"Update": func(s *kit.Scenario, kind *target.Kind, value string) {
			s.Overwrite(kind, "cainjector", value)
			s.Expect(s.Cluster.Patch(s.Ctx, s.Live(kind), kit.Annotation("theirs", "yes"), client.FieldOwner("cainjector"))).To(Succeed())
		},
		"Apply": func(s *kit.Scenario, kind *target.Kind, value string) {
			s.DeployAs("cainjector", kit.WithMetadata(s.Injected(kind, value), "annotations: {theirs: 'yes'}"))
		},
	} {
		for _, value := range []string{"right", "wrong"} {
			t.Run(name+" of the "+value+" value", func(t *testing.T) {
				s := suite.New(t)
				s.Deploy(s.Targets(), s.Source(s.CA.PEM()), s.Injection("fieldOwnership: {onConflict: Yield}"))
				for _, kind := range target.BuiltIn {
					claim(s, kind, map[string]string{"right": s.CA.PEM(), "wrong": testcert.NewCA("old").PEM()}[value])
				}

				s.Run()

				s.AwaitReady("into 4 targets")
				s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
				for _, kind := range target.BuiltIn {
					s.Expect(s.Live(kind).GetAnnotations()).To(HaveKeyWithValue("theirs", "yes"))
					s.Expect(fieldsOf(s, kind, "cainjector")).To(And(
						ContainSubstring("f:theirs"), Not(ContainSubstring("f:spec")), Not(ContainSubstring("f:webhooks"))))
				}
				s.Deploy(s.Webhooks(target.Validating), s.CRD(""))
			})
		}
	}
}

func TestTakeOverLeavesSlotsThatAreNotSelected(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()),
		s.Injection("targets: [{service: widget-webhook, webhooks: ["+kit.Hook("b")+"]}]"))
	s.DeployAs("cainjector", s.Injected(target.Validating, "theirs"))

	s.Run()

	s.AwaitReady()
	s.Expect(s.Values(target.Validating)).To(Equal([]string{"theirs", s.CA.PEM(), "theirs"}))
	s.Expect(fieldsOf(s, target.Validating, "cainjector")).To(And(
		ContainSubstring(kit.Hook("a")), Not(ContainSubstring(kit.Hook("b"))), ContainSubstring(kit.Hook("c"))))
}

func TestAnUnknownManagerIsNamedUntilItIsTakenOver(t *testing.T) {
	t.Parallel()
	forEachKind(t, func(s *kit.Scenario, kind *target.Kind) {
		s.Deploy(s.Target(kind), s.Source(s.CA.PEM()), s.Injection())
		s.DeployAs("home-made", s.Injected(kind, s.CA.PEM()))
		s.Run()

		s.AwaitReady()
		s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, s.Ref(kind).String(), `"home-made"`, "takeOverFrom")

		s.Deploy(s.Injection("fieldOwnership: {takeOverFrom: [home-made]}"))
		s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
		s.Expect(s.Managers(kind)).NotTo(ContainElement("home-made"))
	})
}

func TestAnEmptyTakeOverListTakesNothing(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.CRD), s.Source(s.CA.PEM()), s.Injection("fieldOwnership: {takeOverFrom: []}"))
	s.Overwrite(target.CRD, "cainjector", s.CA.PEM())
	s.Run()

	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, `"cainjector"`)
}

func TestOnConflict(t *testing.T) {
	t.Parallel()
	forEachKind(t, func(s *kit.Scenario, kind *target.Kind) {
		dummy := testcert.NewCA("dummy").PEM()
		s.Deploy(s.WithBundle(dummy).Target(kind), s.Source(s.CA.PEM()), s.Injection("fieldOwnership: {onConflict: Yield}"))
		controller := s.Run()

		s.AwaitFailure(v1alpha1.ConflictReason, kit.Deployer, "onConflict: Override")
		s.Expect(controller.TargetWrites()).To(BeEmpty())

		s.Deploy(s.Injection("fieldOwnership: {onConflict: Override}"))
		s.AwaitReady()
		s.AwaitBundle(s.CA.PEM(), kind)
	})
}

func TestOneSlotHasOneCAInjection(t *testing.T) {
	t.Parallel()
	s, platform := suite.New(t), suite.New(t)
	younger := testcert.NewCA("younger")
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection(), s.Secret("younger", younger.PEM()),
		s.CAInjection("younger", "sources: [{secret: {name: younger}}]\nrotation: {overlap: 0s}\ntargets: [{service: widget-webhook}]"))
	s.Run("--trusted-namespaces=" + platform.Namespace)

	s.AwaitReady()
	s.Await("younger", meta.ReadyCondition, v1alpha1.ConflictReason, s.Namespace+"/main")
	s.AwaitBundle(s.CA.PEM(), target.Validating)

	t.Log("a trusted namespace wins, though it is the youngest")
	trusted := platform.Injection("targets: [{name: " + s.Name + "}]")
	platform.Deploy(platform.Source(platform.CA.PEM()), trusted)
	s.AwaitFailure(v1alpha1.ConflictReason, platform.Namespace+"/main")
	s.AwaitBundle(platform.CA.PEM(), target.Validating)

	t.Log("the loser takes over when the winners go")
	s.Delete(s.Injection(), trusted)
	s.Await("younger", meta.ReadyCondition, meta.SucceededReason)
	s.AwaitBundle(younger.PEM(), target.Validating)
}

func TestTwoCAInjectionsShareATarget(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	other := testcert.NewCA("other")
	only := func(hook string) string {
		return "targets: [{service: widget-webhook, webhooks: [" + kit.Hook(hook) + "]}]"
	}
	s.Deploy(s.Target(target.Mutating), s.Source(s.CA.PEM()), s.Injection(only("c")),
		s.Secret("other", other.PEM()), s.CAInjection("other", "sources: [{secret: {name: other}}]\n"+only("a")))
	s.Run()

	s.AwaitReady()
	s.Await("other", meta.ReadyCondition, meta.SucceededReason)
	s.Expect(s.Values(target.Mutating)).To(Equal([]string{other.PEM(), "", s.CA.PEM()}))
}

func TestClaimsLeftByACrashAreSwept(t *testing.T) {
	t.Parallel()
	for name, manifests := range map[string]func(*kit.Scenario) []string{
		"with a missing source": func(s *kit.Scenario) []string { return []string{s.Injection()} },
		"while suspended":       func(s *kit.Scenario) []string { return []string{s.Source(s.CA.PEM()), s.Injection("suspend: true")} },
		"with no CAInjection":   func(*kit.Scenario) []string { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			s.Deploy(append(manifests(s), s.Targets())...)
			for _, kind := range target.BuiltIn {
				s.DeployAs("cagraft", s.Injected(kind, s.CA.PEM()))
			}

			s.Run()

			s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
		})
	}
}

func TestAnUnreleasedSlotSurvivesAWriteToAnother(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("targets: [{service: widget-webhook, webhooks: ["+kit.Hook("b")+"]}]"))
	s.DeployAs("cagraft", s.Injected(target.Validating, "earlier"))

	s.Run()

	s.AwaitReady()
	s.Expect(s.Values(target.Validating)).To(Equal([]string{"earlier", s.CA.PEM(), "earlier"}))
}

func TestBundlesStayWhenTheCAInjectionLetsGo(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Targets(), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.Expect(s.AwaitReady("into 4 targets").Finalizers).To(BeEmpty())
	controller.Reset()

	s.Deploy(s.Injection("targets: [{service: widget-webhook, kind: APIService}]"))
	s.AwaitReady("into 1 target")
	s.Delete(s.Injection())

	for _, kind := range target.BuiltIn {
		s.Eventually(s.Slots).WithArguments(kind).Should(HaveEach(HaveField("Mark.State", target.Released)))
	}
	s.Expect(controller.Requests(kit.Request.IsInjection)).To(BeEmpty())
	s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
}
