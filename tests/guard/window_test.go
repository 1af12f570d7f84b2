package guard

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestTheWriteFollowsThePolicyAsItComesAndGoes(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	change := func(verb string) { s.Expect(s.Cluster.ChangePolicies(s.Ctx, verb, policies)).To(Succeed()) }
	clock := s.UseClock()
	controller := guarded(s, s.Targets())
	rotate := func() string {
		controller.Reset()
		next := testcert.NewCA("next").PEM()
		s.Deploy(s.Source(next))
		return next
	}
	// A claim that is dropped needs no release.
	expectOneApplyEach := func() {
		t.Helper()
		s.Expect(controller.TargetWrites()).To(And(HaveLen(len(target.BuiltIn)), HaveEach(And(
			Satisfy(kit.Request.IsApply), HaveField("Query", HaveKeyWithValue("fieldManager", []string{"cagraft"}))))))
	}
	expectOneApplyEach()

	t.Log("it goes")
	change("delete")
	defer change("apply")
	clock.Advance(2 * time.Second)
	valve := kit.NewValve().Shut()
	defer valve.Open()
	controller.Intercept(valve.OnRequests(kit.Request.IsRelease))
	next := rotate()
	s.AwaitWindow(target.BuiltIn...)
	for _, upgrade := range s.Parse(s.CRD(""), s.Webhooks(target.Validating, "a"), s.Webhooks(target.Mutating)) {
		s.Expect(s.Cluster.Apply(s.Ctx, client.ApplyConfigurationFromUnstructured(upgrade), client.FieldOwner(kit.Deployer), client.ForceOwnership, client.DryRunAll)).To(Succeed())
	}
	valve.Open()
	s.AwaitBundle(next, target.BuiltIn...)

	t.Log("it comes between the dry run and the write, which it undoes")
	clock.Advance(2 * time.Second)
	controller.Intercept(valve.Shut().OnRequests(kit.Request.IsInjection))
	next = rotate()
	s.Eventually(controller.TargetWrites).Should(HaveLen(len(target.BuiltIn)))
	change("apply")
	valve.Open()
	s.AwaitBundle(next, target.BuiltIn...)
	s.Expect(fmt.Sprint(s.Events())).NotTo(ContainSubstring(v1alpha1.InjectionFailedReason))

	s.AwaitBundle(rotate(), target.BuiltIn...)
	expectOneApplyEach()
}

func TestOneDryRunServesTheWritesOfAKind(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	const count = 8
	for i := range count {
		s.Deploy(s.Part(i).Webhooks(target.Validating, "a"))
	}
	clock := s.UseClock()
	s.Deploy(s.Source(s.CA.PEM()), s.Injection("targets: [{name: '"+s.Name+"-*'}]"))
	controller := s.Run("--guard")
	s.AwaitReady(fmt.Sprintf("into %d targets", count))

	controller.Reset()
	clock.Advance(2 * time.Second)
	s.Deploy(s.Source(testcert.NewCA("next").PEM()))
	s.Eventually(controller.TargetWrites).Should(HaveLen(count))
	// On a busy machine, a write may tire of waiting.
	s.Expect(len(controller.Requests(func(r kit.Request) bool {
		return r.Query.Has("dryRun") && r.Query.Get("fieldManager") == "cagraft"
	}))).To(BeNumerically("~", 2, 1))
}
