package guard

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func report(s *kit.Scenario, code int, args ...string) (r check.Report) {
	s.T.Helper()
	result := s.Check(append(args, "-o", "json")...)
	s.Expect(result.Code).To(Equal(code), result.Stdout+result.Stderr)
	s.Expect(json.Unmarshal([]byte(result.Stdout), &r)).To(Succeed())
	return r
}

func TestCheckKnowsWhatThePolicyMakesHarmless(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.Deploy(s.Targets())
	for _, kind := range target.BuiltIn {
		s.DeployAs("injector", s.Injected(kind, s.CA.PEM()))
	}
	generations := s.Generations()

	s.Expect(report(s, 0)).To(And(HaveField("Findings", BeEmpty()), HaveField("Notes", ConsistOf(ContainSubstring("makes 8 claims harmless")))))
	s.Expect(s.Generations()).To(Equal(generations))

	t.Log("a policy without its binding does nothing")
	defer func() { s.Expect(s.Cluster.ChangePolicies(s.Ctx, "apply", policies)).To(Succeed()) }()
	s.Kubectl("", "delete", "mutatingadmissionpolicybinding", "cagraft-orphaned-crd-bundle", "cagraft-orphaned-webhook")
	s.Expect(s.Cluster.AwaitPolicies(s.Ctx)).To(Succeed())
	s.Expect(report(s, 1).Findings).To(And(HaveLen(7), Not(ContainElement(HaveField("Kind", target.APIService.Name)))))

	t.Log("a cluster without the policy is told to install it")
	s.Kubectl("", "delete", "mutatingadmissionpolicy", "--all")
	s.Expect(report(s, 1)).To(And(HaveField("Findings", HaveLen(8)),
		HaveField("Notes", ConsistOf(ContainSubstring("'kubectl apply -k config/components/admission-policy'")))))
}

func TestCheckRemovesMarksThatNothingBacks(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	only := func(hook string) string {
		return "targets: [{service: widget-webhook, webhooks: [" + kit.Hook(hook) + "]}]"
	}
	other := s.CAInjection("other", "sources: [{secret: {name: ca}}]\n"+only("b"))
	controller := guarded(s, kit.Docs(s.Webhooks(target.Validating, "a", "b"), other), only("a"))
	s.Eventually(marksOf(s, target.Validating)).Should(ContainSubstring("/other"))
	controller.Kill()
	s.Expect(report(s, 0, "--strict").Findings).To(BeEmpty())
	stale := func(state check.State, hook, cause string) OmegaMatcher {
		managed := func(findings []check.Finding) []check.Finding {
			return slices.DeleteFunc(findings, func(f check.Finding) bool { return f.Problem == check.UnmanagedBundle })
		}
		return WithTransform(managed, ConsistOf(And(HaveField("Problem", check.StaleMark), HaveField("State", state),
			HaveField("Webhook", kit.Hook(hook)), HaveField("Message", ContainSubstring(cause)))))
	}

	s.Delete(other)
	s.Expect(report(s, 1, "--strict").Findings).To(stale(check.Warning, "b", "CAInjection "+s.Namespace+"/other does not exist"))
	s.Expect(report(s, 0, "--fix", "--dry-run").Findings).To(stale(check.Warning, "b", "would remove"))
	s.Expect(report(s, 0, "--fix").Findings).To(stale(check.Fixed, "b", "removed the mark"))
	s.Expect(marks(s, target.Validating)).To(And(ContainSubstring("/main"), Not(ContainSubstring("/other"))))

	s.Deploy(s.Injection(only("a"), "suspend: true"))
	s.Expect(report(s, 0).Findings).To(stale(check.Warning, "a", "is suspended"))
	s.Deploy(s.Injection(only("x")))
	s.Expect(report(s, 0, "--fix").Findings).To(stale(check.Fixed, "a", "does not select it"))
	s.Expect(s.Live(target.Validating).GetAnnotations()).To(BeEmpty())
	s.AwaitBundle(s.CA.PEM(), target.Validating)
}

func TestTheConditionAndTheCommandsAgreeOnAHarmlessClaim(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.Deploy(s.Targets(), s.Source(s.CA.PEM()), s.Injection())
	for _, kind := range target.BuiltIn {
		s.DeployAs("injector", s.Injected(kind, s.CA.PEM()))
	}
	s.Run()
	s.AwaitReady()
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
	s.Expect(s.Managers(target.CRD)).To(ContainElement("injector"))
	s.Expect(report(s, 0).Findings).To(BeEmpty())
	explained := func() string {
		return s.Cagraft(s.Cluster.Kubeconfig, "", "explain", "crd/"+s.Ref(target.CRD).Name).Stdout
	}
	s.Expect(explained()).To(And(ContainSubstring("injector (Apply)"), Not(ContainSubstring("blocks"))))

	defer func() { s.Expect(s.Cluster.ChangePolicies(s.Ctx, "apply", policies)).To(Succeed()) }()
	s.Kubectl("", "delete", "mutatingadmissionpolicybinding", "cagraft-orphaned-crd-bundle")
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, target.CRD.Name)
	s.Expect(report(s, 1).Findings).To(ConsistOf(HaveField("Kind", target.CRD.Name)))
	s.Expect(explained()).To(ContainSubstring("blocks an upgrade"))
}

func TestAHarmlessClaimOfARunningCainjectorIsLeft(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	clock := s.UseClock()
	s.Deploy(kit.WithMetadata(s.Target(target.CRD), s.InjectorAnnotation()), s.Source(s.CA.PEM()), s.Injection())
	s.PlayCainjector(target.CRD)
	controller := s.Run()
	s.Await("main", v1alpha1.ContestedCondition, v1alpha1.InjectorRunningReason)
	controller.AwaitQuiet()
	for range 5 {
		clock.Advance(5 * time.Minute)
		s.Consistently(controller.TargetWrites, 300*time.Millisecond).Should(BeEmpty())
	}
	s.AwaitReady()
}

func TestCheckDoesNotAdviseTheGuardWhereItIsInstalled(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	result := s.Cagraft(s.Cluster.Kubeconfig, s.WithBundle("\n").Target(target.Validating), "check", "-f", "-", "--live", "-o=json")
	s.Expect(result.Stdout).To(And(ContainSubstring("have a CAInjection select the slot"), Not(ContainSubstring("install the guard"))))
}
