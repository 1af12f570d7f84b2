package guard

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func numbered(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("a-name-as-long-as-those-of-real-charts-", i)
	}
	return names
}

func TestNoDeployIsRefusedForABundle(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.CA = testcert.NewCAOfSize("large", 215<<10)
	guardedAtAnySize(s, s.Webhooks(target.Validating, numbered(5)...)).Kill()
	holding := func() int {
		return len(slices.DeleteFunc(s.Values(target.Validating), func(value string) bool { return value != s.CA.PEM() }))
	}

	t.Log("new webhooks go without theirs")
	s.Deploy(s.WithBundle("\n").Webhooks(target.Validating, numbered(8)...))
	s.Expect(holding()).To(Equal(5))
	s.Expect(strings.Split(marks(s, target.Validating), "\n")).To(HaveLen(5))
	controller := s.Run("--guard")
	s.AwaitFailure(v1alpha1.InjectionFailedReason, "size limit")
	s.Expect(holding()).To(Equal(5))
	controller.Kill()

	t.Log("a deploy that has no room beside the stored bundles is refused, and loses nothing")
	claims := s.Claims(target.Validating)
	s.Expect(s.TryDeploy(strings.ReplaceAll(s.WithBundle("\n").Webhooks(target.Validating, numbered(5)...), "[configmaps]", "["+strings.Repeat("x", 100<<10)+"]"))).
		To(MatchError(ContainSubstring("too large")))
	s.Expect(s.Claims(target.Validating)).To(Equal(claims))
}

func TestNoDeployIsRefusedForTheMarks(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	apply := func(webhooks int, resource string) {
		s.Kubectl(strings.ReplaceAll(s.Webhooks(target.Validating, numbered(webhooks)...), "[configmaps]", "["+resource+"]"), "apply", "-f", "-")
	}
	apply(400, "a")
	controller := guarded(s, s.Service())

	t.Log("kubectl's own annotation grows, and leaves them no room")
	controller.Kill()
	apply(400, strings.Repeat("a", 200))
	s.Expect(marks(s, target.Validating)).To(BeEmpty())

	s.Run("--guard")
	s.Await("main", v1alpha1.GuardedCondition, v1alpha1.NotMarkedReason, "no room for marks")
	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.AwaitReady()
	s.Expect(marks(s, target.Validating)).To(BeEmpty())
}

func TestMarksThatTheGuardPutsBackMustFitToo(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	guarded(s, s.Targets()).Kill()
	for _, kind := range target.BuiltIn {
		full := s.Parse(s.WithBundle(testcert.NewCA("dummy").PEM()).Target(kind))[0]
		full.SetAnnotations(map[string]string{"a": strings.Repeat("x", 256<<10-1)})
		full.SetResourceVersion(s.Live(kind).GetResourceVersion())
		s.Expect(s.Cluster.Update(s.Ctx, full, client.FieldOwner(kit.Deployer))).To(Succeed(), kind.Name)
		s.Expect(s.Values(kind)).To(HaveEach(s.CA.PEM()), kind.Name)
	}
}

func TestALargeCRDKeepsItsBundle(t *testing.T) {
	t.Parallel()
	s, dummy := newScenario(t), testcert.NewCA("dummy").PEM()
	s.CA = testcert.NewCAOfSize("large", 200<<10)
	guardedAtAnySize(s, s.Target(target.CRD)).Kill()
	s.Deploy(strings.ReplaceAll(s.WithBundle(dummy).Target(target.CRD), "{type: object,", "{description: "+strings.Repeat("x", 900<<10)+", type: object,"))
	s.Expect(s.Values(target.CRD)).To(ConsistOf(s.CA.PEM()))
}

func TestNoUpdateLosesItsManagedFieldsForABundle(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.CA = testcert.NewCAOfSize("large", 200<<10)
	guardedAtAnySize(s, s.Target(target.CRD)).Kill()
	dummy := testcert.NewCA("dummy").PEM()
	u := s.Parse(strings.Replace(s.WithBundle(dummy).Target(target.CRD), "{type: object,", "{description: "+strings.Repeat("x", 1400<<10)+", type: object,", 1))[0]
	u.SetResourceVersion(s.Live(target.CRD).GetResourceVersion())
	s.Expect(s.Cluster.Update(s.Ctx, u, client.FieldOwner("helm"))).To(Succeed())
	s.Expect(s.Managers(target.CRD)).To(ContainElements("helm", kit.Deployer))
	s.Expect(s.Values(target.CRD)).To(ConsistOf(dummy))
}
