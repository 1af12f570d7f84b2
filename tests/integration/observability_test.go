package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	eventv1 "github.com/fluxcd/pkg/apis/event/v1"
	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestEventsReachTheNotificationEndpoint(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	endpoint, received := s.ReceiveEvents()
	s.Deploy(s.Target(target.Validating), s.Injection())
	s.Run("--events-addr=" + endpoint)
	event := func(severity, reason string) OmegaMatcher {
		return Receive(And(HaveField("Severity", severity), HaveField("Reason", reason), HaveField("ReportingController", "cagraft"),
			HaveField("InvolvedObject.Kind", "CAInjection"), HaveField("InvolvedObject.Namespace", s.Namespace)))
	}

	s.Eventually(received).Should(event(eventv1.EventSeverityError, v1alpha1.SourceNotFoundReason))
	s.Deploy(s.Source(s.CA.PEM()))
	s.Eventually(received).Should(event(eventv1.EventSeverityInfo, meta.SucceededReason))
	s.RequestReconcile()
	s.Consistently(received).ShouldNot(Receive())
}

func TestAnEndpointThatHangsHoldsUpNoStatusAndNoKubernetesEvent(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	var calls atomic.Int64
	release := make(chan struct{})
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		calls.Add(1)
		<-release
	}))
	defer endpoint.Close()
	defer close(release)
	s.Deploy(s.Target(target.Validating), s.Injection())
	s.Run("--events-addr=" + endpoint.URL)
	s.Eventually(calls.Load).Should(BeEquivalentTo(1))

	s.Deploy(s.Source(s.CA.PEM()))

	s.AwaitReady()
	s.Eventually(s.Events).Should(ContainElement(HavePrefix("Normal Succeeded")))
	s.Expect(calls.Load()).To(BeEquivalentTo(1), "the first event has not even been retried")
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.CRD(""), s.TLSSecret("ca", s.CA.PEM(), s.CA.Issue(s.DNSName()).PEM()), s.Injection("targets: [{name: "+s.Name+"}, {name: "+s.Ref(target.CRD).Name+"}]"))
	s.Deploy(kit.WithMetadata(s.Part(1).Target(target.Mutating), s.InjectorAnnotation()))
	controller := s.Run("--cert-manager-annotations")
	s.AwaitReady()
	s.Overwrite(target.Validating, "someone", "")
	labels := `{name="main",namespace="` + s.Namespace + `"`

	s.Eventually(func() []string { return strings.Split(controller.Metrics(), "\n") }).Should(ContainElements(
		`cagraft_condition`+labels+`,type="Ready"} 1`,
		`cagraft_condition`+labels+`,type="Contested"} 0`,
		`cagraft_targets`+labels+`,state="Injected"} 1`,
		`cagraft_targets`+labels+`,state="Skipped"} 1`,
		`cagraft_targets`+labels+`,state="Failed"} 0`,
		fmt.Sprintf(`cagraft_bundle_expiry_timestamp_seconds%s} %g`, labels, float64(s.CA.NotAfter.Unix())),
		`cagraft_repairs_total{kind="ValidatingWebhookConfiguration"} 1`,
		`cagraft_claim_duration_seconds_count 2`))

	for _, file := range []string{"config/monitoring/alerts.yaml", "config/chart/files/alerts.yaml", "config/monitoring/dashboard.json", "docs/reference/controller.md"} {
		content, err := os.ReadFile(kit.Root(file))
		names := regexp.MustCompile(`cagraft_[a-z_]+`).FindAllString(string(content), -1)
		s.Expect(names, err).NotTo(BeEmpty())
		for _, name := range names {
			s.Expect(controller.Metrics()).To(ContainSubstring("\n"+name), file)
		}
	}

	s.Delete(s.Injection())
	s.Eventually(controller.Metrics).ShouldNot(ContainSubstring(labels))
}

func TestATakeOverNeedsNoFlux(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(fromFlux(s.Target(target.CRD)), s.Source(s.CA.PEM()), s.Injection())
	s.Overwrite(target.CRD, "cainjector", s.CA.PEM())
	controller := s.Run()

	s.AwaitReady()
	s.Eventually(s.Events).Should(ContainElement("Normal TookOver: Removed the claim of cainjector from " + s.Ref(target.CRD).String()))
	s.Eventually(controller.Requests).WithArguments(func(r kit.Request) bool { return strings.Contains(r.Path, "kustomizations") }).ShouldNot(BeEmpty())
	s.Consistently(controller.Log).ShouldNot(ContainSubstring(`"level":"error"`))
}

func TestProfilesAreServedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	address := s.FreeAddress()
	controller := s.Run("--pprof-addr=" + address)
	s.Eventually(kit.Fetch).WithArguments(s.Ctx, "http://"+address+"/debug/pprof/goroutine?debug=1").Should(HavePrefix("goroutine profile"))
	s.Expect(controller.Probe("/debug/pprof/")).NotTo(ContainSubstring("goroutine"))
}
