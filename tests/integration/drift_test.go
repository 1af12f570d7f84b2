package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

const contested = v1alpha1.ContestedCondition

func TestASingleOverwriteIsRepairedWithoutAConflict(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitReady()

	for range 2 {
		s.Overwrite(target.Validating, "someone", "")
		s.AwaitBundle(s.CA.PEM(), target.Validating)
	}
	s.Eventually(s.Events).Should(ContainElement("Normal Repaired: Undid another writer's change to " + s.Ref(target.Validating).String()))
	controller.AwaitQuiet()
	s.Expect(conditions.Has(s.Get("main"), contested)).To(BeFalse())

	t.Log("the third makes one, and a wipe leaves no name")
	s.Overwrite(target.Validating, "someone", "")
	s.Await("main", contested, v1alpha1.OverwrittenReason, "audit log", kit.Quoted("a writer that leaves no trace in managedFields"))
	s.AwaitBundle(s.CA.PEM(), target.Validating)

	t.Log("it outlives a restart, and ends on request")
	controller.AwaitQuiet()
	controller.Shutdown()
	controller = s.Run()
	s.Consistently(controller.Writes).Should(BeEmpty())
	s.RequestReconcile()
	s.AwaitNo(contested)
}

func TestAWriterThatUndoesEveryWrite(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	theirs := testcert.NewCA("theirs").PEM()
	s.Deploy(s.Target(target.Validating), s.Target(target.Mutating), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitReady()
	controller.Reset()
	injections := func() int { return len(controller.Requests(kit.Request.IsInjection)) }

	stop := s.React(target.Validating, func(t *target.Target) {
		if t.Slots[0].Value() != theirs {
			s.Overwrite(target.Validating, "stubborn", theirs)
		}
	})

	s.Await("main", contested, v1alpha1.OverwrittenReason, s.Ref(target.Validating).String(), `"stubborn"`)
	failed := s.AwaitFailure(v1alpha1.ConflictReason, s.Ref(target.Validating).String(), "the bundle is missing", kit.Quoted("undoes each repair at once"))
	valve := kit.NewValve().Shut()
	controller.Intercept(valve.OnRequests(kit.Request.IsRelease))
	released := len(controller.Requests(kit.Request.IsRelease))
	s.Eventually(func() int { return len(controller.Requests(kit.Request.IsRelease)) }).Should(BeNumerically(">", released))
	s.Consistently(func() string { return s.Get("main").ResourceVersion }).Should(Equal(failed.ResourceVersion), "our window is no news")
	valve.Open()
	s.Eventually(injections).Should(BeNumerically(">=", 5), "repairs go on")
	s.Consistently(injections).WithTimeout(2*time.Second).Should(BeNumerically("<=", 8), "but slowly")
	s.Expect(s.Get("main").ResourceVersion).To(Equal(failed.ResourceVersion), "the status does not flap")

	t.Log("the other target is repaired at once")
	s.Overwrite(target.Mutating, "someone", "")
	s.AwaitBundle(s.CA.PEM(), target.Mutating)

	stop()
	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.AwaitReady()
	s.Deploy(s.Injection("interval: 2h"))
	s.AwaitNo(contested)
}

func TestAnOverwriteThatComesLaterIsAlwaysRepairedAtOnce(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	clock := s.UseClock()
	s.Run()
	ready := *conditions.Get(s.AwaitReady(), meta.ReadyCondition)

	// A pause that doubled each time would outlast the wait for the bundle.
	s.SetDefaultEventuallyTimeout(10 * time.Second)
	for range 12 {
		clock.Advance(time.Second)
		s.Overwrite(target.Validating, "operator", "")
		s.AwaitBundle(s.CA.PEM(), target.Validating)
	}

	s.Expect(*conditions.Get(s.Await("main", contested, v1alpha1.OverwrittenReason), meta.ReadyCondition)).To(Equal(ready))
}

// fromFlux adds the labels that a Kustomization puts on what it deploys.
func fromFlux(manifest string) string {
	return strings.Replace(manifest, "labels: {", "labels: {kustomize.toolkit.fluxcd.io/name: widgets, kustomize.toolkit.fluxcd.io/namespace: flux-system, ", 1)
}

func TestAPlaceholderInGit(t *testing.T) {
	t.Parallel()
	for name, placeholder := range map[string]string{"Cg==": "\n", "empty": "", "a dummy CA": testcert.NewCA("dummy").PEM()} {
		const remedy = "spec.patches of Kustomization flux-system/widgets"
		t.Run(name+" with Override", func(t *testing.T) {
			s := suite.New(t)
			manifest := fromFlux(s.WithBundle(placeholder).Target(target.Validating))
			s.Deploy(manifest, s.Source(s.CA.PEM()), s.Injection())
			s.Run()
			s.Expect(conditions.Has(s.AwaitReady(), contested)).To(BeFalse())

			s.Deploy(manifest)

			s.Await("main", contested, v1alpha1.PlaceholderReason, remedy)
			s.AwaitBundle(s.CA.PEM(), target.Validating)
			s.AwaitReady()
		})
		t.Run(name+" with Yield", func(t *testing.T) {
			s := suite.New(t)
			clean := fromFlux(s.Target(target.Validating))
			s.Deploy(clean, s.Source(s.CA.PEM()), s.Injection("fieldOwnership: {onConflict: Yield}"))
			s.Run()
			s.AwaitReady()

			s.Deploy(fromFlux(s.WithBundle(placeholder).Target(target.Validating)))
			s.AwaitFailure(v1alpha1.ConflictReason, remedy)
			s.Await("main", contested, v1alpha1.PlaceholderReason, remedy)
			s.Expect(s.Values(target.Validating)).To(HaveEach(placeholder))

			s.Deploy(clean)
			s.AwaitBundle(s.CA.PEM(), target.Validating)
			s.AwaitNo(contested)
		})
	}
}

func TestAnInjectorThatTakesItsClaimBack(t *testing.T) {
	t.Parallel()
	forEachKind(t, func(s *kit.Scenario, kind *target.Kind) {
		s.Deploy(kit.WithMetadata(s.Target(kind), s.InjectorAnnotation()), s.Source(s.CA.PEM()), s.Injection())
		s.PlayCainjector(kind)
		controller := s.Run()

		s.Await("main", contested, v1alpha1.InjectorRunningReason, kit.Cainjector, kit.Quoted("takes its claim back"), "kubectl annotate", target.InjectFromSecret+"-")
		s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason)
		s.AwaitReady()
		s.Consistently(controller.TargetWrites).Should(HaveLen(3), "after the mark, its release and one eviction, the next try waits")

		s.Kubectl("", "annotate", strings.ToLower(kind.Name), s.Ref(kind).Name, target.InjectFromSecret+"-")

		s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
		s.AwaitNo(contested)
	})
}

func TestAClaimThatReturnsWithoutAnAnnotationIsPaced(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	s.React(target.Validating, func(*target.Target) { s.DeployAs("cainjector", s.Injected(target.Validating, s.CA.PEM())) })
	s.Eventually(s.Managers).WithArguments(target.Validating).Should(ContainElement("cainjector"))
	controller := s.Run()

	s.Await("main", contested, v1alpha1.OverwrittenReason, `"cainjector"`)
	s.Consistently(func() int { return len(controller.TargetWrites()) }).WithTimeout(2 * time.Second).Should(BeNumerically("<=", 8))
}

func TestAnInjectorThatWritesAnotherBundleIsNamedWithItsAnnotation(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(kit.WithMetadata(s.Target(target.CRD), s.InjectorAnnotation()), s.Source(testcert.NewCA("ours").PEM()), s.Injection())
	s.PlayCainjector(target.CRD)
	s.Run()

	s.Await("main", contested, v1alpha1.InjectorRunningReason, target.InjectFromSecret+"-")
}

func TestTheLastClaimOfAStoppedInjectorGoesWithinAMinute(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(kit.WithMetadata(s.Target(target.Validating), s.InjectorAnnotation()), s.Source(s.CA.PEM()), s.Injection())
	stop := s.PlayCainjector(target.Validating)
	clock := s.UseClock()
	controller := s.Run()
	s.Await("main", contested, v1alpha1.InjectorRunningReason)
	for range 4 { // to the longest pause
		controller.AwaitQuiet()
		clock.Advance(29 * time.Second)
		s.Eventually(controller.TargetWrites).ShouldNot(BeEmpty())
	}
	controller.AwaitQuiet()
	stop()
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason)

	clock.Advance(29 * time.Second)
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
	s.Deploy(kit.WithMetadata(s.Webhooks(target.Validating, "a"), s.InjectorAnnotation()))
	clock.Advance(30 * time.Second)
	s.AwaitNo(contested)
}
