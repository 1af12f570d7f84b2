package resilience

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/reviews"
)

// neverEmptied fails the test if any version of a target lacks a bundle.
func neverEmptied(s *kit.Scenario) {
	var emptied atomic.Bool
	s.T.Cleanup(func() { s.Expect(emptied.Load()).To(BeFalse(), "a bundle was emptied") })
	for _, kind := range target.BuiltIn {
		var began bool // the first event may be from before the injection
		s.React(kind, func(t *target.Target) {
			empty := slices.ContainsFunc(t.Slots, func(slot target.Slot) bool { return slot.Value() == "" })
			if empty && began {
				emptied.Store(true)
			}
			began = began || !empty
		})
	}
}

func expectConverged(s *kit.Scenario, want string) {
	s.T.Helper()
	s.AwaitBundle(want, target.BuiltIn...)
	s.Eventually(func() string { return s.AwaitReady("into 4 targets").Status.Bundle.PEM }).Should(Equal(want))
	s.Expect(conditions.Has(s.Get("main"), v1alpha1.ContestedCondition)).To(BeFalse())
}

func TestASignalBetweenWriteAndRelease(t *testing.T) {
	t.Parallel()
	for name, then := range map[string]func(*kit.Scenario){
		"unchanged": func(*kit.Scenario) {},
		"suspended": func(s *kit.Scenario) { s.Deploy(s.Injection("suspend: true")) },
		"deleted":   func(s *kit.Scenario) { s.Delete(s.Injection()) },
	} {
		t.Run("SIGKILL, "+name, func(t *testing.T) {
			s := suite.New(t)
			deployAll(s)
			neverEmptied(s)
			valve := kit.NewValve().Shut()
			defer valve.Open()
			controller := s.RunWith(valve.OnRequests(kit.Request.IsRelease))
			s.Eventually(controller.Requests).WithArguments(kit.Request.IsRelease).Should(HaveLen(4))
			controller.Kill()
			then(s)
			s.AwaitWindow(target.BuiltIn...)

			s.Run()

			s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
		})
		t.Run("SIGTERM, "+name, func(t *testing.T) {
			s := suite.New(t)
			deployAll(s)
			neverEmptied(s)
			valve := kit.NewValve().Shut()
			defer valve.Open()
			controller := s.RunWith(valve.OnReplies(kit.Request.IsInjection))
			s.AwaitWindow(target.BuiltIn...)
			then(s)

			controller.Signal(syscall.SIGTERM)
			s.Eventually(controller.Log).Should(ContainSubstring("Shutdown signal received"))
			valve.Open()

			s.Expect(controller.ExitCode()).To(BeZero())
			s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
		})
	}
}

func TestACrashOnATargetWithoutManagedFields(t *testing.T) {
	t.Parallel()
	crash := func(s *kit.Scenario, before func()) {
		s.Deploy(s.Target(target.CRD), s.Source(s.CA.PEM()), s.Injection())
		s.Kubectl("", "wait", "--for=condition=Established", "crd", s.Ref(target.CRD).Name)
		s.Kubectl("", "patch", "crd", s.Ref(target.CRD).Name, "--type=merge", "-p", `{"metadata": {"managedFields": [{}]}}`)
		before()
		valve := kit.NewValve().Shut()
		defer valve.Open()
		controller := s.RunWith(valve.OnRequests(kit.Request.IsRelease), "--server-side-apply=true")
		s.Eventually(s.Managers).WithArguments(target.CRD).Should(ContainElements("cagraft", "before-first-apply"))
		controller.Kill()
	}
	for name, test := range map[string]struct {
		before, after func(*kit.Scenario)
		want          []string
	}{
		"leaves no entry": {},
		"leaves none to a deployer that comes meanwhile": {
			after: func(s *kit.Scenario) {
				// On an old API server an apply that changes nothing has a time too, and one within a second of ours could be the first.
				if suite.Version.Minor() < 25 {
					time.Sleep(2 * time.Second)
				}
				s.Deploy(s.Target(target.CRD))
			},
			want: []string{kit.Deployer},
		},
		"keeps what another's first apply made": {
			before: func(s *kit.Scenario) {
				s.DeployAs("other", kit.WithMetadata(s.Header(target.CRD), "annotations: {a: b}"))
			},
			want: []string{"other", "before-first-apply"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			run := func(step func(*kit.Scenario)) {
				if step != nil {
					step(s)
				}
			}
			crash(s, func() { run(test.before) })
			run(test.after)

			s.Run()

			s.AwaitBundle(s.CA.PEM(), target.CRD)
			s.Expect(s.Managers(target.CRD)).To(ConsistOf(test.want))
		})
	}
}

func TestFaultsOfTheAPIServer(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	deployAll(s)
	controller := s.Run("--min-retry-delay=50ms")
	s.AwaitReady()
	neverEmptied(s)

	for fault, inject := range map[string]kit.Interceptor{
		"409":        kit.Refusal(http.StatusConflict, metav1.StatusReasonConflict),
		"429":        kit.Refusal(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests),
		"500":        kit.Refusal(http.StatusInternalServerError, metav1.StatusReasonInternalError),
		"504":        kit.Refusal(http.StatusGatewayTimeout, metav1.StatusReasonTimeout),
		"lost reply": kit.LostReply,
	} {
		for request, match := range map[string]func(kit.Request) bool{
			"write":       kit.Request.IsInjection,
			"release":     kit.Request.IsRelease,
			"source read": func(r kit.Request) bool { return strings.HasSuffix(r.Path, "/secrets/ca") },
			"status":      kit.Request.IsStatusWrite,
		} {
			t.Log(fault, "on the", request)
			hook, hits := kit.Times(2, match, inject)
			controller.Intercept(hook)
			expectConverged(s, replaceCA(s))
			s.Expect(hits()).NotTo(BeZero())
		}
	}

	t.Log("more failed releases than one pass retries")
	hook, _ := kit.Times(60, kit.Request.IsRelease, kit.Refusal(http.StatusInternalServerError, metav1.StatusReasonInternalError))
	controller.Intercept(hook)
	expectConverged(s, replaceCA(s))
}

func TestAWriteWhoseReplyNeverComesIsReleased(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	deployAll(s)
	neverEmptied(s)
	valve := kit.NewValve().Shut()
	defer valve.Open()
	clock := s.UseClock()
	s.RunWith(valve.OnReplies(kit.Request.IsInjection))
	s.AwaitWindow(target.BuiltIn...)

	clock.Advance(15 * time.Second)

	expectConverged(s, s.CA.PEM())
}

func TestBrokenWatches(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	deployAll(s)
	valve := kit.NewValve()
	defer valve.Open()
	controller := s.RunWith(valve.OnReplies(kit.Request.IsWatch))
	s.AwaitReady()
	neverEmptied(s)
	missEvents := func() string {
		valve.Shut()
		s.Overwrite(target.Mutating, "someone", "junk")
		want := replaceCA(s)
		controller.Cut()
		valve.Open()
		return want
	}

	t.Log("a watch is cut with events in flight")
	expectConverged(s, missEvents())

	t.Log("and cannot be resumed")
	lists := expireWatches(controller, valve.OnReplies(kit.Request.IsWatch))
	expectConverged(s, missEvents())
	s.Expect(lists()).NotTo(BeZero())
}

// expireWatches refuses to resume each watch once, which makes its informer
// list again. It returns how many lists there were.
func expireWatches(controller *kit.Controller, next kit.Interceptor) func() int64 {
	var expired sync.Map
	var lists atomic.Int64
	controller.Intercept(func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
		if r.IsList() {
			lists.Add(1)
		} else if _, done := expired.LoadOrStore(r.Path, true); r.IsWatch() && !done {
			kit.Refuse(w, http.StatusGone, metav1.StatusReasonExpired)
			return
		}
		next(w, r, forward)
	})
	return lists.Load
}

func TestAnOverwriteThatOnlyARelistShowsIsRepaired(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating))
	valve := kit.NewValve()
	defer valve.Open()
	hold := valve.OnReplies(func(r kit.Request) bool {
		return r.IsWatch() && strings.HasSuffix(r.Path, target.Validating.Resource.Resource)
	})
	controller := s.RunWith(hold)

	t.Log("the watch misses both our write and the wipe that undoes it")
	valve.Shut()
	s.Deploy(s.Injection(fmt.Sprintf("sources: [{inline: %q}]", s.CA.PEM()))) // the relist of a Secret would enqueue it too
	s.AwaitReady()
	s.Overwrite(target.Validating, "someone", "")
	lists := expireWatches(controller, hold)
	controller.Cut()
	valve.Open()

	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.Expect(lists()).NotTo(BeZero())
}

func TestARestartOfTheAPIServer(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	deployAll(s)
	valve := kit.NewValve()
	defer valve.Open()
	controller := s.RunWith(valve.OnRequests(kit.Request.IsRelease))
	s.AwaitReady()

	t.Log("it goes down in the window")
	valve.Shut()
	want := replaceCA(s)
	s.AwaitWindow(target.CRD)
	s.Expect(s.Cluster.RestartAPIServer(valve.Open)).To(Succeed())
	s.SetDefaultEventuallyTimeout(90 * time.Second) // informers back off for up to a minute

	expectConverged(s, want)
	expectConverged(s, replaceCA(s))
	s.Expect(controller.Died()).To(BeFalse())
}

func TestATargetThatIsRefusedForGoodFailsAlone(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.ServeWebhook()
	deployAll(s)
	guard := s.Part(1)
	s.Deploy(guard.Guard(s.WithBundle(s.CA.PEM()).ViaURL("/deny"), "objectSelector: {matchLabels: {app: "+s.Name+"}}", "customresourcedefinitions"))
	s.Eventually(func() error {
		return s.Cluster.Patch(s.Ctx, s.Live(target.CRD), kit.Annotation("a", "b"), client.DryRunAll)
	}).ShouldNot(Succeed())
	controller := s.Run()

	status := s.AwaitFailure(v1alpha1.InjectionFailedReason, s.Ref(target.CRD).String(), reviews.Denial).Status
	s.Expect(*status.Totals).To(Equal(v1alpha1.TargetTotals{Targets: 4, Injected: 3, Failed: 1}))
	attempts := func() int {
		return len(controller.Requests(func(r kit.Request) bool { return r.IsInjection() && strings.Contains(r.Path, "customresource") }))
	}
	s.Eventually(attempts).Should(BeNumerically(">=", 3))
	// Events that change nothing for us do not cut the back-off short.
	s.Consistently(func() int {
		s.Expect(s.Cluster.Patch(s.Ctx, s.Live(target.Validating), kit.Annotation("a", time.Now().String()))).To(Succeed())
		return attempts()
	}).WithTimeout(2 * time.Second).Should(BeNumerically("<=", 5))

	s.Delete(guard.Header(target.Validating))
	expectConverged(s, s.CA.PEM())
}
