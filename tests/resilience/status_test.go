package resilience

import (
	"net/http"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// delayStatus pauses the controller with a status patch on its way, which
// change causes. The patch arrives when deliver is called.
func delayStatus(s *kit.Scenario, controller *kit.Controller, change func()) (deliver func()) {
	valve, answered := kit.NewValve().Shut(), make(chan struct{})
	s.T.Cleanup(valve.Open) // before the proxy closes
	hook, hits := kit.Times(1, kit.Request.IsStatusWrite, func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
		defer close(answered)
		valve.OnRequests(kit.Request.IsStatusWrite)(w, r, forward)
	})
	controller.Intercept(hook)
	change()
	s.Eventually(hits).Should(BeEquivalentTo(1))
	controller.Signal(syscall.SIGSTOP)
	return func() {
		valve.Open()
		s.Eventually(answered).Should(BeClosed())
	}
}

func TestALateStatusDoesNotReplaceANewerOne(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	deployAll(s)
	slow := s.Run()
	s.AwaitReady()
	deliver := delayStatus(s, slow, func() { replaceCA(s) })
	want := replaceCA(s)
	fast := s.Run()
	expectConverged(s, want)
	fast.Shutdown()

	deliver()

	s.Expect(s.Get("main").Status.Bundle.PEM).To(Equal(want))
}

func TestARecreatedCAInjectionDoesNotGetItsPredecessorsStatus(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	controller := s.Run()
	deliver := delayStatus(s, controller, func() { deployAll(s) })
	s.Delete(s.Injection())
	s.Deploy(s.Injection("sources: [{secret: {name: missing}}]"))

	deliver()

	s.Expect(s.Get("main").Status.Conditions).To(BeEmpty())
	controller.Signal(syscall.SIGCONT)
	s.Expect(s.AwaitFailure(v1alpha1.SourceNotFoundReason).Status.Bundle).To(BeNil())
}

func TestAStatusThatOthersChangeIsWrittenAgain(t *testing.T) {
	t.Parallel()
	for name, patch := range map[string]string{
		"wiped":             `[{"op": "remove", "path": "/status"}]`,
		"without a bundle":  `[{"op": "remove", "path": "/status/bundle"}]`,
		"with false totals": `[{"op": "replace", "path": "/status/totals/injected", "value": 9}]`,
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			deployAll(s)
			controller := s.Install().Run()
			want := s.AwaitReady().Status
			controller.AwaitQuiet()

			s.Expect(s.Cluster.Status().Patch(s.Ctx, s.Get("main"), client.RawPatch(types.JSONPatchType, []byte(patch)))).To(Succeed())

			s.Eventually(func() v1alpha1.CAInjectionStatus { return s.Get("main").Status }).WithTimeout(5 * time.Second).
				Should(And(HaveField("Bundle", want.Bundle), HaveField("Totals", want.Totals), HaveField("Conditions", HaveLen(len(want.Conditions)))))
		})
	}
}

func TestReadyEndsWhenWritesHangWhileTheSourcesKeepChanging(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*kit.Scenario){
		"touched": func(s *kit.Scenario) {
			s.Kubectl("", "annotate", "--overwrite", "secret", "ca", "touched="+strconv.Itoa(time.Now().Nanosecond()))
		},
		"replaced": func(s *kit.Scenario) { replaceCA(s) },
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
			valve := kit.NewValve()
			defer valve.Open()
			clock := s.UseClock()
			controller := s.RunWith(valve.OnRequests(kit.Request.IsInjection))
			s.AwaitReady()

			valve.Shut()
			controller.AwaitStatusWait(func() { replaceCA(s) })
			clock.Advance(8 * time.Second)
			s.Every(100*time.Millisecond, func() { change(s) })

			s.Await("main", meta.ReadyCondition, meta.ProgressingReason, "Injecting into 1 target")
		})
	}
}
