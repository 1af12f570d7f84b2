package guard

import (
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestABundleAndItsMarkTakeOneRequestAndLeaveNoClaim(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.Deploy(s.Targets())
	s.Kubectl("", "patch", "mutatingwebhookconfiguration", s.Name, "--type=merge", "-p", `{"metadata": {"managedFields": [{}]}}`)
	var stops []func()
	for _, kind := range target.BuiltIn {
		stops = append(stops, s.React(kind, func(t *target.Target) {
			if slices.Contains(t.Managers, "cagraft") || slices.Contains(t.Managers, ownership.BeforeFirstApply) {
				s.T.Errorf("%s was stored with the managers %v", t.Ref(), t.Managers)
			}
		}))
	}

	controller := guarded(s, s.Service())
	s.Expect(controller.TargetWrites()).To(HaveLen(len(target.BuiltIn)))
	s.Expect(marks(s, target.CRD)).To(Equal("caBundle " + s.Namespace + "/main installation=cagraft-system server=" + s.Namespace + "/widget-webhook bundle=" + target.Digest(s.CA.PEM()) + " state=guarded"))
	s.Expect(s.Cagraft(s.Cluster.Kubeconfig, "", "explain", "crd/"+s.Ref(target.CRD).Name, "-o", "yaml").Stdout).To(ContainSubstring(`guarded: "True"`))
	for range 3 {
		next := testcert.NewCA("next").PEM()
		s.Deploy(s.Source(next))
		s.AwaitBundle(next, target.BuiltIn...)
	}

	for _, stop := range stops {
		stop()
	}
	s.Expect(controller.TargetWrites()).To(HaveLen(4 * len(target.BuiltIn)))
	s.Expect(controller.Metrics()).To(And(ContainSubstring("\ncagraft_claim_duration_seconds_count 0\n"), ContainSubstring(`type="Guarded"} 1`)))
}

func TestOnlyTheFlagGuardsAMark(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.Deploy(s.Targets(), s.Source(s.CA.PEM()), s.Injection())
	restart := func(flags ...string) []kit.Request {
		controller := s.Run(flags...)
		s.RequestReconcile()
		defer controller.Shutdown()
		s.Eventually(func() bool { return conditions.Has(s.Get("main"), v1alpha1.GuardedCondition) }).Should(Equal(len(flags) > 0))
		for _, kind := range target.BuiltIn {
			s.Eventually(func() bool { return len(guardedSlots(s, kind)()) > 0 }).Should(Equal(len(flags) > 0))
		}
		return controller.TargetWrites()
	}

	restart()
	s.Expect(marks(s, target.CRD)).To(HaveSuffix("state=unguarded"))
	s.Expect(restart("--guard")).To(HaveLen(len(target.BuiltIn)), "though the values were right")
	s.Expect(restart("--guard")).To(BeEmpty())
	restart()
	s.Expect(marks(s, target.CRD)).To(HaveSuffix("state=unguarded"))
	s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
}

func TestASlotIsNotKeptOnceItsCAInjectionLetsGo(t *testing.T) {
	t.Parallel()
	for name, release := range map[string]func(*kit.Scenario){
		"Yield":      func(s *kit.Scenario) { s.Deploy(s.Injection("fieldOwnership: {onConflict: Yield}")) },
		"suspended":  func(s *kit.Scenario) { s.Deploy(s.Injection("suspend: true")) },
		"deselected": func(s *kit.Scenario) { s.Deploy(s.Injection("targets: [{service: another}]")) },
		"deleted":    func(s *kit.Scenario) { s.Delete(s.Injection()) },
	} {
		for _, when := range []string{"by watch", "at the next start"} {
			t.Run(name+", "+when, func(t *testing.T) {
				s, theirs := newScenario(t), testcert.NewCA("theirs").PEM()
				controller := guarded(s, kit.Docs(s.Target(target.CRD), s.Target(target.Validating)))
				if when == "by watch" {
					release(s)
				} else {
					controller.Kill()
					release(s)
					s.Run("--guard")
				}

				for _, kind := range []*target.Kind{target.CRD, target.Validating} {
					s.Eventually(guardedSlots(s, kind)).Should(BeEmpty())
					s.AwaitBundle(s.CA.PEM(), kind)
					s.Deploy(s.WithBundle(theirs).Target(kind))
					s.AwaitBundle(theirs, kind)
				}
				if name == "Yield" {
					s.Await("main", v1alpha1.GuardedCondition, v1alpha1.NotMarkedReason, "onConflict")
				}
			})
		}
	}
}

func TestMarksOutliveTheDeployersLastAnnotation(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	var annotated []string
	for _, kind := range target.BuiltIn {
		annotated = append(annotated, kit.WithMetadata(s.Target(kind), "annotations: {note: last}"))
	}
	guarded(s, kit.Docs(annotated...)).Kill()
	s.Deploy(s.Targets())
	for _, kind := range target.BuiltIn {
		s.Expect(s.Live(kind).GetAnnotations()).To(And(HaveLen(1), HaveKey(v1alpha1.InjectedByAnnotation)), kind.Name)
	}
	s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
}

func TestAMarkComesBackWithoutAConflict(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	controller := guarded(s, s.Target(target.Validating))
	unmark := func() {
		s.Annotate(target.Validating, v1alpha1.InjectedByAnnotation, "")
	}
	unmark()
	s.Eventually(marksOf(s, target.Validating)).ShouldNot(BeEmpty())

	t.Log("one that is removed each time is paced, and leaves Ready alone")
	controller.Reset()
	stop := s.React(target.Validating, func(t *target.Target) {
		if t.Marks != "" {
			unmark()
		}
	})
	s.Await("main", v1alpha1.GuardedCondition, v1alpha1.NotMarkedReason, "whatever removes it")
	s.Consistently(func() int { return len(controller.TargetWrites()) }).Should(BeNumerically("<=", 8))
	s.Expect(conditions.Has(s.AwaitReady(), v1alpha1.ContestedCondition)).To(BeFalse())
	stop()
	s.AwaitGuarded()
}

func TestAnInstallationEditsOnlyItsOwnMarks(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	labelled := func(name, hook string) string {
		return kit.WithMetadata(s.CAInjection(name, "sources: [{secret: {name: ca}}]\ntargets: [{service: widget-webhook, webhooks: ["+kit.Hook(hook)+"]}]"),
			"labels: {shard: "+name+"}")
	}
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), labelled("left", "a"), labelled("right", "c"))
	s.Run("--guard", "--watch-label-selector=shard=left")
	right := s.Run("--guard", "--watch-label-selector=shard=right")
	lines := func() []string { return strings.Split(marks(s, target.Validating), "\n") }
	s.Eventually(lines).Should(ConsistOf(ContainSubstring("/left "), ContainSubstring("/right ")))
	s.Await("right", meta.ReadyCondition, meta.SucceededReason)
	right.Kill()

	s.Delete(labelled("left", "a"), labelled("right", "c"))

	s.Eventually(guardedSlots(s, target.Validating)).Should(ConsistOf(kit.Hook("c")))
	s.Consistently(guardedSlots(s, target.Validating)).Should(ConsistOf(kit.Hook("c")))
}

func TestAnAnnotatedTargetIsGuarded(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	annotated := func(app kit.App) string {
		return kit.WithMetadata(app.Target(target.Validating), s.InjectorAnnotation())
	}
	s.Deploy(annotated(s.App), s.SharedSecret("ca", s.CA.PEM()))
	controller := s.Run("--guard", "--cert-manager-annotations")
	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.Expect(marks(s, target.Validating)).To(HavePrefix(kit.Hook("a") + " " + target.InjectFromSecret + "=" + s.Namespace + "/ca "))
	controller.AwaitQuiet()
	controller.Kill()

	s.Deploy(annotated(s.WithBundle("\n")))
	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.Consistently(s.Run("--guard", "--cert-manager-annotations").Writes).Should(BeEmpty())

	s.Deploy(s.Target(target.Validating))
	s.Eventually(guardedSlots(s, target.Validating)).Should(BeEmpty())
}

func TestAReleaseMayTradeTheAnnotationForItsOwnCA(t *testing.T) {
	t.Parallel()
	s, theirs := newScenario(t), testcert.NewCA("theirs").PEM()
	for _, kind := range target.BuiltIn {
		s.Deploy(kit.WithMetadata(s.Target(kind), s.InjectorAnnotation()), s.SharedSecret("ca", s.CA.PEM()))
	}
	controller := s.Run("--guard", "--cert-manager-annotations")
	s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
	controller.Kill()

	s.Deploy(s.For(s.WithBundle(theirs)).Targets())
	s.AwaitBundle(theirs, target.BuiltIn...)
	s.Run("--guard", "--cert-manager-annotations")
	for _, kind := range target.BuiltIn {
		s.Eventually(marksOf(s, kind)).Should(BeEmpty())
	}
}

func TestAProbeThatIsRefusedTellsNothing(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.Deploy(s.Target(target.CRD), s.Source(s.CA.PEM()), s.Injection())
	hook, _ := kit.Times(math.MaxInt64, func(r kit.Request) bool { return r.Query.Has("dryRun") }, kit.Refusal(http.StatusForbidden, metav1.StatusReasonForbidden))
	controller := s.RunWith(hook, "--guard")
	s.Await("main", v1alpha1.GuardedCondition, v1alpha1.ProbeFailedReason, "refused by the test's proxy")
	s.AwaitReady()
	controller.Intercept(nil)
	s.AwaitGuarded()
}

func TestInPatchMode(t *testing.T) {
	t.Parallel()
	kit.InPatchMode(t, TestABundleAndItsMarkTakeOneRequestAndLeaveNoClaim, TestAnInstallationEditsOnlyItsOwnMarks)
}
