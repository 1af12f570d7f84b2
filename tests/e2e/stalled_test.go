//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func resets(controller *kit.Controller) func() []kit.Request {
	return func() []kit.Request {
		return controller.Requests(func(r kit.Request) bool {
			return r.Method == http.MethodPatch && strings.Contains(r.Path, "helmreleases")
		})
	}
}

func (r *repo) awaitStalled() *repo {
	r.s.T.Helper()
	r.s.Eventually(r.condition).WithArguments(meta.StalledCondition).Should(HavePrefix("True"))
	return r
}

func TestCheckResetsAHelmReleaseThatThePolicyHasUnblocked(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	release := blockedRelease(s).awaitStalled()
	stalled := func(state check.State) OmegaMatcher {
		return ContainElement(And(HaveField("Problem", check.Stalled), HaveField("State", state), HaveField("Name", s.Ref(target.CRD).Name)))
	}
	s.Expect(report(s).Findings).NotTo(stalled(check.Warning), "the claims explain it")

	s.UsePolicies("admission-policy")
	s.Expect(report(s, "--dry-run").Findings).To(stalled(check.Warning))
	s.Expect(release.object().GetAnnotations()).To(BeEmpty())
	s.Expect(report(s, "--fix").Findings).To(stalled(check.Fixed))
	release.awaitReady()
}

func TestAnAPIServiceTurnsLocalOrInsecureFromGit(t *testing.T) {
	t.Parallel()
	deployers := map[string]func(*kit.Scenario) func(...string) *repo{
		ownership.Kustomization:       func(s *kit.Scenario) func(...string) *repo { return newRepo(s, "operator").push },
		ownership.HelmRelease:         func(s *kit.Scenario) func(...string) *repo { return newRelease(s, actions(true, noWait)).publish },
		"a HelmRelease without apply": func(s *kit.Scenario) func(...string) *repo { return newRelease(s, actions(false, noWait)).publish },
	}
	for name, start := range deployers {
		for _, upgrade := range kit.APIServiceUpgrades() {
			t.Run(name+", "+upgrade.Name, func(t *testing.T) {
				s := suite.New(t)
				s.ServeWebhook()
				s.Deploy(s.Source(s.CA.PEM()), s.Injection())
				s.Run()
				deploy := start(s)
				deploy(upgrade.Before(s.App)).awaitReady()
				s.AwaitBundle(s.CA.PEM(), target.APIService)
				s.Expect(report(s).Findings).To(BeEmpty())

				deploy(upgrade.After(s.App)).awaitFailure("caBundle")
				const remedy = `caBundle: ""`
				s.Expect(report(s).Findings).To(ConsistOf(And(
					HaveField("State", check.Blocks), HaveField("Problem", check.Rejected), HaveField("Message", ContainSubstring(remedy)))))
				s.Expect(s.Cagraft(s.Cluster.Kubeconfig, "", "explain", "apiservice/"+s.Ref(target.APIService).Name, "-o", "yaml").Stdout).
					To(MatchRegexp(`cannot\s+make\s+this\s+APIService\s+local\s+or\s+insecure`))

				deploy(strings.Replace(upgrade.After(s.App), "spec: {", "spec: {"+remedy+", ", 1)).awaitReady()
				s.Expect(s.Slots(target.APIService)).To(BeEmpty())
			})
		}
	}
}

func TestAHelmReleaseThatFailsForAnotherReasonIsNotReset(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	release := newRelease(s, actions(true, noWait)).publish(s.Target(target.Validating)).awaitReady()
	release.publish(s.Target(target.Validating), s.ConfigMap("broken", `"no key"`, "")).awaitStalled()
	s.DeployAs("cainjector", s.Injected(target.Validating, s.CA.PEM()))
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitReady()
	controller.Reset()

	s.Eventually(controller.Requests).WithArguments(func(r kit.Request) bool { return strings.Contains(r.Path, "helmreleases") }).ShouldNot(BeEmpty())
	s.Consistently(resets(controller)).Should(BeEmpty())
}

func TestAChartWhoseHookMakesTheClaimIsResetOnceForEachRevision(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	release := newRelease(s, actions(true, noWait)).publish(s.Target(target.CRD)).awaitReady()
	s.Deploy(s.Source(s.CA.PEM()), s.Injection("fieldOwnership: {takeOverFrom: [hook]}"))
	// No Job runs here, so the test plays the hook: it claims before each attempt, and the eviction comes too late.
	claim := func() { s.DeployAs("hook", s.Injected(target.CRD, s.CA.PEM())) }
	evictions := kit.NewValve()
	defer evictions.Open()
	controller := s.RunWith(nil)
	s.AwaitReady()
	controller.Intercept(func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
		if r.Method == http.MethodPatch && strings.Contains(r.Path, "helmreleases") {
			evictions.Shut()
			claim()
		}
		evictions.OnRequests(kit.Request.IsRelease)(w, r, forward)
	})
	failures := func() int {
		return len(strings.Fields(s.Kubectl("", "get", "secrets", "-l", "owner=helm,status=failed", "-o", "name")))
	}

	for revision := 1; revision <= 2; revision++ {
		evictions.Shut()
		claim()
		release.publish(s.CRD(""))
		for attempt := range 2 {
			s.Eventually(failures).Should(Equal(2*revision - 1 + attempt))
			release.awaitStalled()
			evictions.Open()
			s.Eventually(resets(controller)).Should(HaveLen(revision))
		}
		s.Eventually(s.Managers).WithArguments(target.CRD).ShouldNot(ContainElement("hook"))
		s.Consistently(resets(controller)).WithTimeout(4*time.Second).Should(HaveLen(revision), "longer than the wait before a reset")
	}
}
