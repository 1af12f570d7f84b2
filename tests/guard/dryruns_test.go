package guard

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func dryRuns(controller *kit.Controller) func() []kit.Request {
	return func() []kit.Request {
		return controller.Requests(func(r kit.Request) bool { return r.Query.Has("dryRun") })
	}
}

func TestOneTenantsRefusedDryRunIsNoneOfAnothersBusiness(t *testing.T) {
	t.Parallel()
	s, neighbour := newScenario(t), newScenario(t)
	// The smaller target is tried first.
	s.Deploy(s.Webhooks(target.Validating, "a"), s.Source(s.CA.PEM()), s.Injection())
	neighbour.Deploy(neighbour.Target(target.Validating), neighbour.Source(neighbour.CA.PEM()), neighbour.Injection())
	refusing := func(name string) kit.Interceptor {
		hook, _ := kit.Times(1000, func(r kit.Request) bool {
			return r.Query.Get("fieldManager") == "cagraft-probe" && strings.Contains(r.Path, name)
		},
			kit.Refusal(http.StatusForbidden, metav1.StatusReasonForbidden))
		return hook
	}
	controller := s.RunWith(refusing("/"+s.Name), "--guard")
	neighbour.AwaitGuarded()
	s.AwaitGuarded()
	controller.Shutdown()

	s.RunWith(refusing("/"), "--guard")
	s.Await("main", v1alpha1.GuardedCondition, v1alpha1.ProbeFailedReason, "a dry run on "+s.Ref(target.Validating).String())
	guarded := conditions.GetMessage(neighbour.Await("main", v1alpha1.GuardedCondition, v1alpha1.ProbeFailedReason, "log"), v1alpha1.GuardedCondition)
	s.Expect(guarded).NotTo(ContainSubstring(s.Name))
}

func TestAnIdleGuardIsTriedRarely(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	clock := s.UseClock()
	controller := guarded(s, s.Target(target.Validating))
	controller.AwaitQuiet()
	for range 5 {
		clock.Advance(10 * time.Minute)
		s.Consistently(dryRuns(controller), 200*time.Millisecond).Should(Or(BeEmpty(), HaveLen(1), HaveLen(2)), "a timer from before the first mark may bring one try")
	}
	controller.Reset()
	clock.Advance(time.Hour)
	s.Eventually(dryRuns(controller)).Should(HaveLen(2))
}
