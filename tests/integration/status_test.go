package integration

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// Every scenario also holds each status that it causes to conditions/check.

func TestKstatus(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Injection())
	s.Expect(kit.Kstatus(s.Get("main"))).To(Equal(status.InProgressStatus), "before any controller has seen it")

	s.Run()
	s.Expect(kit.Kstatus(s.AwaitFailure(v1alpha1.SourceNotFoundReason))).To(Equal(status.InProgressStatus))

	s.Deploy(s.Injection("sources: [{secret: {name: ca}}, {inline: oops}]"))
	s.Expect(kit.Kstatus(s.AwaitFailure(v1alpha1.InvalidBundleReason, "spec.sources[1].inline"))).To(Equal(status.FailedStatus))

	s.Deploy(s.Source(s.CA.PEM()), s.Injection("targets: [{labelSelector: {matchLabels: {'not a key': x}}}]"))
	s.Expect(kit.Kstatus(s.AwaitFailure(v1alpha1.InvalidSpecReason, "spec.targets[0]"))).To(Equal(status.FailedStatus))

	s.Deploy(s.Injection())
	s.Expect(kit.Kstatus(s.AwaitReady())).To(Equal(status.CurrentStatus))
	s.Kubectl("", "wait", "--for=condition=Ready", "cainj/main")
}

func TestTheStatusDescribesTheBundle(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	soon := testcert.NewCAUntil("two\nlines \x1b[31m", time.Now().AddDate(0, 2, 0))
	s.Deploy(s.Targets(), s.Source(s.CA.PEM()+soon.PEM()), s.Injection())
	s.Run()

	got := s.AwaitReady().Status
	s.Expect(got.Bundle.PEM).To(Equal(s.Values(target.CRD)[0]))
	s.Expect(got.Bundle.Digest).To(Equal(fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(got.Bundle.PEM)))))
	s.Expect(got.Bundle.Certificates).To(ContainElement(And(
		HaveField("Fingerprint", fmt.Sprintf("%x", sha256.Sum256(soon.Raw))),
		HaveField("Subject", `CN=two\nlines \x1b[31m`),
		HaveField("NotAfter.Time", BeTemporally("==", soon.NotAfter)))))
	s.Expect(*got.Totals).To(Equal(v1alpha1.TargetTotals{Targets: 4, Injected: 4}))
	s.Expect(s.Kubectl("", "get", "cainj")).To(MatchRegexp(
		`^NAME +READY +VERIFIED +TARGETS +EXPIRES +STATUS +AGE\nmain +True +Unknown +4 +%s +Injected 2 certificates into 4 targets +\d+s$`,
		soon.NotAfter.Format(time.RFC3339)))

	t.Log("one event for the change, and none for a pass that changes nothing")
	s.RequestReconcile()
	s.Eventually(s.Events).Should(HaveLen(1))
	s.Consistently(s.Events).Should(ConsistOf(ContainSubstring(got.Bundle.Digest)))
}

func TestSkippedTargetsLeaveReadyAlone(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.CRD(""), s.APIService(s.ViaService("")+", insecureSkipTLSVerify: true"), s.Webhooks(target.Validating, "a"),
		kit.WithMetadata(s.Target(target.Mutating), "finalizers: [example.com/hold]"),
		s.Source(s.CA.PEM()), s.Injection("targets:",
			"  - name: "+s.Ref(target.CRD).Name,
			"  - name: "+s.Ref(target.APIService).Name,
			"  - name: v1.apps",
			"  - {name: "+s.Name+", kind: MutatingWebhookConfiguration}",
			"  - {name: "+s.Name+", kind: ValidatingWebhookConfiguration, webhooks: [gone.example.com]}"))
	s.Expect(s.Cluster.Delete(s.Ctx, s.Live(target.Mutating))).To(Succeed())
	defer func() {
		free := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
		s.Expect(s.Cluster.Patch(s.Ctx, s.Live(target.Mutating), free)).To(Succeed())
	}()
	controller := s.Run()

	var reasons []string
	for _, row := range s.AwaitReady("into 0 targets, skipped 5").Status.Targets {
		reasons = append(reasons, row.Reason)
	}
	s.Expect(reasons).To(ConsistOf(v1alpha1.NoConversionWebhookReason, v1alpha1.InsecureAPIServiceReason,
		v1alpha1.LocalAPIServiceReason, v1alpha1.TerminatingReason, v1alpha1.WebhookNotFoundReason))
	s.Expect(controller.TargetWrites()).To(BeEmpty())
}

func TestMatchingNothingIsFineOnceSomethingHasMatched(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.CRD), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitReady("into 1 target")
	controller.Shutdown()

	s.Deploy(s.CRD(""))
	s.Run()
	s.AwaitReady("into 0 targets")

	s.Deploy(s.Injection("targets: [{service: widget-webhok}]"))
	s.AwaitFailure(v1alpha1.TargetNotFoundReason, "matches nothing")
}

func TestTheListOfTargetsIsCappedWithProblemsFirst(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	for i := range v1alpha1.MaxListedTargets + 5 {
		s.Create(s.Part(i).Webhooks(target.Mutating, "a"))
	}
	s.Deploy(s.Source(s.CA.PEM()), s.Injection("targets: [{service: widget-webhook}, {kind: ValidatingWebhookConfiguration, name: zzz}]"))
	s.Run()

	s.AwaitFailure(v1alpha1.TargetNotFoundReason, "ValidatingWebhookConfiguration/zzz")
	s.Eventually(func() v1alpha1.TargetTotals { return *s.Get("main").Status.Totals }).
		Should(Equal(v1alpha1.TargetTotals{Targets: 106, Injected: 105, Failed: 1}))
	listed := s.Await("main", meta.ReconcilingCondition, meta.ProgressingWithRetryReason).Status.Targets
	s.Expect(listed).To(HaveLen(v1alpha1.MaxListedTargets))
	s.Expect(listed[0].Name).To(Equal("zzz"))
}

func TestSourcesThatChangeFasterThanWritesLandDoNotFlapReady(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	clock := s.UseClock()
	controller := s.Run()
	first := s.AwaitReady().Status.Bundle.Digest

	// Each write lands only once the controller has read a newer CA.
	reads := func() int {
		return len(controller.Requests(func(r kit.Request) bool { return strings.HasSuffix(r.Path, "/secrets/ca") }))
	}
	replaceCA := func() { s.Deploy(s.Source(testcert.NewCA("next").PEM())) }
	land := make(chan struct{})
	defer close(land)
	controller.Intercept(func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
		if r.IsInjection() {
			<-land
		}
		forward(w)
	})
	controller.AwaitStatusWait(replaceCA)
	for range 3 {
		clock.Advance(4 * time.Second)
		writes, read := len(controller.Requests(kit.Request.IsInjection)), reads()
		replaceCA()
		s.Eventually(reads).Should(BeNumerically(">", read))
		land <- struct{}{}
		s.Eventually(controller.Requests).WithArguments(kit.Request.IsInjection).Should(HaveLen(writes + 1))
	}

	s.Eventually(func() string { return s.Get("main").Status.Bundle.Digest }).ShouldNot(Equal(first))
	s.Expect(conditions.IsReady(s.Get("main"))).To(BeTrue())
}
