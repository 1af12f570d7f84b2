package integration

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func base64Of(data []byte) string { return base64.StdEncoding.EncodeToString(data) }

// withoutBundles strips what a write may change, and what the API server's own
// controllers do.
func withoutBundles(u *unstructured.Unstructured) map[string]any {
	var strip func(any)
	strip = func(node any) {
		switch n := node.(type) {
		case map[string]any:
			delete(n, "caBundle")
			for _, child := range n {
				strip(child)
			}
		case []any:
			for _, child := range n {
				strip(child)
			}
		}
	}
	strip(u.Object)
	annotations := u.GetAnnotations()
	delete(annotations, v1alpha1.InjectedByAnnotation)
	u.SetAnnotations(annotations)
	if len(annotations) == 0 {
		u.SetAnnotations(nil)
	}
	u.SetResourceVersion("")
	u.SetGeneration(0)
	delete(u.Object, "status")
	u.SetManagedFields(slices.DeleteFunc(u.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "kube-apiserver" }))
	return u.Object
}

func TestOnlyTheBundleAndItsMarkChange(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.CRD), s.Target(target.APIService), s.Target(target.Validating), s.Webhooks(target.Mutating, "z", "c", "m", "a"))
	s.Deploy(s.Source(s.CA.PEM()), s.Injection(
		"targets:",
		"  - {service: widget-webhook, kind: CustomResourceDefinition}",
		"  - {service: widget-webhook, kind: APIService}",
		"  - {service: widget-webhook, webhooks: ["+kit.Hook("a")+", "+kit.Hook("c")+"]}"))
	before := map[*target.Kind]map[string]any{}
	for _, kind := range target.BuiltIn {
		before[kind] = withoutBundles(s.Live(kind))
	}

	controller := s.Run()

	s.AwaitReady("into 4 targets")
	s.Expect(s.Values(target.Mutating)).To(Equal([]string{"", s.CA.PEM(), "", s.CA.PEM()}))
	for _, kind := range target.BuiltIn {
		s.Expect(withoutBundles(s.Live(kind))).To(Equal(before[kind]))
	}
	s.Expect(controller.TargetWrites()).To(HaveLen(2*len(target.BuiltIn)), "one write and one release for each target")
}

func TestNothingToDoWritesNothing(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	second := testcert.NewCA("second")
	s.Deploy(s.Targets(), s.Source(s.CA.PEM()+second.PEM()), s.Injection("interval: 1s"))
	first := s.Run()
	s.AwaitReady("into 4 targets")
	first.AwaitQuiet()
	first.Shutdown()
	// The same set in another layout changes only the marks.
	s.Overwrite(target.Validating, "someone", "# ours\n"+second.PEM()+s.CA.PEM()+second.PEM())

	controller := s.Run()
	s.Eventually(s.Slots).WithArguments(target.Validating).Should(HaveEach(HaveField("Intact()", true)))
	controller.AwaitQuiet()
	s.Expect(s.Values(target.Validating)).To(HaveEach(HavePrefix("# ours")))
	s.Deploy(s.Secret("unrelated", "x"))
	s.Annotate(target.CRD, "unrelated", "x")

	s.Eventually(func() int {
		return len(controller.Requests(func(r kit.Request) bool { return strings.HasSuffix(r.Path, "/secrets/ca") }))
	}).Should(BeNumerically(">=", 3), "three passes")
	// The APIService has no server, which shows in the status after ten seconds.
	reportsTheAPIService := func(r kit.Request) bool {
		return r.IsStatusWrite() && strings.Contains(r.Body, v1alpha1.UnavailableReason)
	}
	s.Expect(slices.DeleteFunc(controller.Writes(), reportsTheAPIService)).To(BeEmpty())
}

// before returns a hook that runs act ahead of the first matching request, and
// a channel that is closed once that request has been answered.
func before(match func(kit.Request) bool, act func()) (kit.Interceptor, <-chan struct{}) {
	var once sync.Once
	done := make(chan struct{})
	return func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
		if match(r) {
			once.Do(func() {
				act()
				forward(w)
				forward = func(http.ResponseWriter) {}
				close(done)
			})
		}
		forward(w)
	}, done
}

func TestATargetDeletedBeforeOurWriteIsNotRecreated(t *testing.T) {
	t.Parallel()
	forEachKind(t, func(s *kit.Scenario, kind *target.Kind) {
		s.Deploy(s.Target(kind), s.Source(s.CA.PEM()), s.Injection("targets: [{name: "+s.Ref(kind).Name+"}]"))
		hook, done := before(kit.Request.IsInjection, func() { s.Delete(s.Target(kind)) })
		// As an administrator, so that RBAC is not what stops it.
		s.Launch(s.Cluster.Config, hook, "--enable-leader-election=false")

		s.Eventually(done).Should(BeClosed())
		s.AwaitFailure(v1alpha1.TargetNotFoundReason)
		s.Expect(s.Cluster.Get(s.Ctx, client.ObjectKey{Name: s.Ref(kind).Name}, kind.New())).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
}

func TestATargetReplacedBeforeOurWriteIsJudgedAgain(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	foreign := s.App
	foreign.Namespace = "someone-else"
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("targets: [{name: "+s.Name+"}]"))
	hook, _ := before(kit.Request.IsInjection, func() {
		s.Delete(s.Target(target.Validating))
		s.Deploy(foreign.Target(target.Validating))
	})
	s.RunWith(hook)

	s.AwaitFailure(v1alpha1.AccessDeniedReason)
	s.Expect(s.Values(target.Validating)).To(HaveEach(""))
}

func TestAChangeBeforeOurWriteIsKept(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		match func(kit.Request) bool
		hooks []string
	}{
		"before the write":   {kit.Request.IsInjection, []string{"c", "new"}},
		"before the release": {kit.Request.IsRelease, []string{"a", "b", "c", "new"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
			hook, done := before(test.match, func() {
				s.Deploy(s.Webhooks(target.Validating, test.hooks...))
				// A further entry moves ours within managedFields.
				s.DeployAs("aaa", s.Header(target.Validating))
			})
			s.RunWith(hook)

			s.Eventually(done).Should(BeClosed())
			s.AwaitBundle(s.CA.PEM(), target.Validating)
			slots := s.Slots(target.Validating)
			s.Expect(slots).To(HaveLen(len(test.hooks)))
			for i, name := range test.hooks {
				s.Expect(slots[i].Name).To(Equal(kit.Hook(name)))
				s.Expect(slots[i].Claims).To(ConsistOf(HaveField("Manager", kit.Deployer)))
			}
			s.Expect(s.Managers(target.Validating)).To(ConsistOf(kit.Deployer, "aaa"))
		})
	}
}

func TestATakeOverUndoesNoConcurrentApply(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	theirs := s.Injected(target.CRD, s.CA.PEM())
	s.Deploy(s.Target(target.CRD), s.Source(s.CA.PEM()), s.Injection())
	s.DeployAs("cainjector", theirs)
	hook, _ := before(kit.Request.IsRelease, func() {
		s.DeployAs("cainjector", kit.WithMetadata(theirs, "labels: {late: 'yes'}"))
	})
	s.RunWith(hook)

	s.AwaitReady()
	s.Expect(fieldsOf(s, target.CRD, "cainjector")).To(Equal(`{"f:metadata":{"f:labels":{"f:late":{}}}}`))
}

func TestATargetThatAlwaysChangesStillConverges(t *testing.T) {
	t.Parallel()
	forEachKind(t, func(s *kit.Scenario, kind *target.Kind) {
		s.Deploy(s.Target(kind), s.Source(s.CA.PEM()), s.Injection())
		s.DeployAs("cainjector", s.Injected(kind, testcert.NewCA("old").PEM()))
		var mu sync.Mutex
		updates := 0
		s.RunWith(func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
			// The apply of a CRD's deployer is pinned, and so has to win a race at last.
			mu.Lock()
			if r.IsTargetWrite() && (!r.IsApply() || updates < 10) {
				updates++
				s.Annotate(kind, "heartbeat", strconv.Itoa(updates))
			}
			mu.Unlock()
			forward(w)
		})

		s.AwaitReady()
		s.AwaitBundle(s.CA.PEM(), kind)
		s.Expect(s.Managers(kind)).NotTo(ContainElement("cainjector"))
		mu.Lock()
		defer mu.Unlock()
		s.Expect(s.Live(kind).GetAnnotations()).To(HaveKeyWithValue("heartbeat", strconv.Itoa(updates)))
	})
}

func TestATargetWithoutManagedFieldsGetsNone(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	s.Kubectl("", "patch", "validatingwebhookconfiguration", s.Name, "--type=merge", "-p", `{"metadata": {"managedFields": [{}]}}`)
	s.Run()

	s.AwaitReady()
	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.Expect(s.Managers(target.Validating)).To(BeEmpty())
}

func TestAValueThatAdmissionChangesIsAFailure(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	theirs := testcert.NewCA("theirs").PEM()
	s.ServeWebhook().Mutate(fmt.Sprintf(`[{"op": "add", "path": "/spec/conversion/webhook/clientConfig/caBundle", "value": %q}]`, base64Of([]byte(theirs))))
	s.Deploy(s.Target(target.CRD), s.Source(s.CA.PEM()), s.Injection())
	mutator := strings.Replace(s.Part(1).Guard(s.WithBundle(s.CA.PEM()).ViaURL("/mutate"), "objectSelector: {matchLabels: {app: "+s.Name+"}}", "customresourcedefinitions"),
		target.Validating.Name, target.Mutating.Name, 1)
	s.Deploy(mutator)
	s.Eventually(func() []string {
		s.Annotate(target.CRD, "touched", time.Now().String())
		return s.Values(target.CRD)
	}).Should(ConsistOf(theirs))

	s.Run()

	status := s.AwaitFailure(v1alpha1.InjectionFailedReason, s.Ref(target.CRD).String(), "stored another value", "mutating webhook").Status
	s.Expect(*status.Totals).To(Equal(v1alpha1.TargetTotals{Targets: 1, Failed: 1}))
	s.AwaitBundle(theirs, target.CRD)

	s.Delete(mutator)
	s.AwaitBundle(s.CA.PEM(), target.CRD)
	s.AwaitReady()
}
