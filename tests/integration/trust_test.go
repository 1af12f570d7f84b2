package integration

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

const anHour = "rotation: {overlap: 1h}"

// neverTrusts fails the test if any version of a target has that CA in one of these webhooks, or in any without their names.
func neverTrusts(s *kit.Scenario, kind *target.Kind, ca testcert.Cert, hooks ...string) (stop func()) {
	return s.React(kind, func(t *target.Target) {
		for _, slot := range t.Slots {
			watched := len(hooks) == 0 || slices.ContainsFunc(hooks, func(hook string) bool { return kit.Hook(hook) == slot.Name })
			if watched && strings.Contains(slot.Value(), ca.PEM()) {
				s.T.Errorf("%s trusts %s", t.NameOf(slot), ca.Subject)
			}
		}
	})
}

func TestAnAdoptedCADoesNotSpreadWithoutEvidence(t *testing.T) {
	t.Parallel()
	stranger := testcert.NewCA("stranger")
	// Each brings that CA to a slot which calls the Service, and returns the kind that has the slot.
	for name, bring := range map[string]func(*kit.Scenario) *target.Kind{
		"a neighbour's CRD": func(s *kit.Scenario) *target.Kind {
			s.Create(s.WithBundle(stranger.PEM()).Target(target.CRD))
			return target.CRD
		},
		"a dummy in one manifest": func(s *kit.Scenario) *target.Kind {
			s.Deploy(s.WithBundle(stranger.PEM()).Webhooks(target.Mutating, "a"))
			return target.Mutating
		},
		"a webhook that was pointed at a laptop": func(s *kit.Scenario) *target.Kind {
			s.Deploy(s.Header(target.Mutating) + "webhooks:\n" + s.Webhook("a", "url: https://127.0.0.1:1/laptop"))
			s.Overwrite(target.Mutating, "developer", stranger.PEM())
			s.Deploy(s.Webhooks(target.Mutating, "a"))
			return target.Mutating
		},
	} {
		for _, answers := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", answers=", answers), func(t *testing.T) {
				s := suite.New(t)
				if answers {
					s.ServeWebhook()
				}
				s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection(anHour))
				controller := s.Run()
				s.AwaitReady()
				defer neverTrusts(s, target.Validating, stranger)()
				kind, want := bring(s), s.CA.PEM()
				if !answers {
					want = kit.PEM(s.CA, stranger) // without evidence, the slot that brought it keeps it
				}
				s.AwaitReady("into 2 targets")
				s.AwaitBundle(want, kind)
				controller.AwaitQuiet()
			})
		}
	}
}

func TestAnAdoptedCASpreadsOnlyWhileItsServerNeedsIt(t *testing.T) {
	t.Parallel()
	s, live := suite.New(t), testcert.NewCA("live")
	webhook := s.ServeWebhook()
	webhook.Serve(live.Issue(s.DNSName()).TLS())
	s.Deploy(s.Target(target.Validating), s.Target(target.Mutating), s.Source(s.CA.PEM()), s.Injection(anHour))
	s.Overwrite(target.Mutating, "cainjector", live.PEM())
	s.Run()
	s.AwaitBundle(kit.PEM(s.CA, live), target.Validating, target.Mutating)
	webhook.Serve(s.CA.Issue(s.DNSName()).TLS())
	s.AwaitBundle(s.CA.PEM(), target.Validating, target.Mutating)
}

func TestAWebhookThatMovesToAnotherTenantTakesNoTrustAlong(t *testing.T) {
	t.Parallel()
	s, tenant := suite.New(t), suite.New(t)
	tenant.ServeWebhook()
	s.Deploy(s.Webhooks(target.Mutating, "a"), s.Source(s.CA.PEM()), s.Injection(anHour))
	tenant.Deploy(tenant.Target(target.Validating), tenant.Source(tenant.CA.PEM()), tenant.Injection(anHour))
	controller := s.Run()
	s.AwaitReady()
	tenant.AwaitReady()
	controller.Kill()

	defer neverTrusts(tenant, target.Validating, s.CA)()
	s.Deploy(s.Header(target.Mutating) + "webhooks:\n" + s.Webhook("a", tenant.ViaService("/admit")))
	controller = s.Run()
	s.AwaitBundle(tenant.CA.PEM(), target.Mutating)
	controller.AwaitQuiet()
}

func TestAWithdrawnCAIsNamedWhereItStaysAndDoesNotReturn(t *testing.T) {
	t.Parallel()
	s, next := suite.New(t), testcert.NewCA("next")
	webhook := s.ServeWebhook()
	hooks := func(service string) string {
		return s.Webhooks(target.Validating, "kept", "released") + s.Webhook("moved", s.WithService(service).ViaService("/admit"))
	}
	one := "targets: [{service: widget-webhook, webhooks: [" + kit.Hook("kept") + "]}]"
	s.Deploy(hooks("widget-webhook"), s.Source(s.CA.PEM()), s.Injection(anHour))
	controller := s.Run()
	s.AwaitReady()
	s.Deploy(hooks("other"), s.Injection(anHour, one))
	s.Expect(conditions.GetMessage(s.AwaitReady("moved to Service"), meta.ReadyCondition)).NotTo(ContainSubstring("withdrawn"))

	controller.Shutdown()
	webhook.Serve(next.Issue(s.DNSName()).TLS())
	s.Deploy(s.Source(next.PEM()), s.Injection(one))
	controller = s.Run()
	name := func(hook string) string { return s.Ref(target.Validating).String() + " (" + kit.Hook(hook) + ")" }
	s.AwaitReady("a withdrawn CA is still trusted by 2 slots", name("moved")+", "+name("released"))
	s.Expect(s.Values(target.Validating)).To(Equal([]string{next.PEM(), s.CA.PEM(), s.CA.PEM()}))

	defer neverTrusts(s, target.Validating, s.CA, "kept")()
	s.Deploy(hooks("widget-webhook"), s.Injection(anHour))
	s.AwaitBundle(next.PEM(), target.Validating)
	controller.AwaitQuiet()
}

func TestOnlyThePresentDeployersLatestCAComesBack(t *testing.T) {
	t.Parallel()
	own, kind := testcert.NewCA("own"), target.Validating
	for name, test := range map[string]struct {
		then      func(*kit.Scenario)
		comesBack bool
	}{
		"nothing has changed": {func(*kit.Scenario) {}, true},
		"the chart drops it":  {func(s *kit.Scenario) { s.DeployAs("helm", s.Target(kind)) }, false},
		"a Kustomization without it takes over": {func(s *kit.Scenario) {
			s.Deploy(fromFlux(s.Target(kind)))
		}, false},
		"someone plants it again": {func(s *kit.Scenario) {
			planted := s.Live(kind).GetAnnotations()[v1alpha1.OverriddenAnnotation]
			s.DeployAs("helm", s.Target(kind))
			s.Annotate(kind, v1alpha1.OverriddenAnnotation, planted)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			s.DeployAs("helm", s.WithBundle(own.PEM()).Target(kind))
			s.Deploy(s.Source(s.CA.PEM()), s.Injection())
			controller := s.Run()
			s.AwaitBundle(s.CA.PEM(), kind)
			controller.AwaitQuiet()
			controller.Kill()

			test.then(s)
			s.Delete(s.Injection())
			want := s.CA.PEM()
			if test.comesBack {
				want = kit.PEM(s.CA, own)
			}
			s.Run().AwaitQuiet()
			s.AwaitBundle(want, kind)
		})
	}
}

func TestASlotKeepsItsBundleUntilTheServerAtItsNewURLAnswers(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	clock, address := s.UseClock(), s.FreeAddress()
	s.Deploy(s.Webhooks(target.Validating, "a"), s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitReady()
	s.Deploy(s.Header(target.Validating) + "webhooks:\n" + s.Webhook("a", "url: https://"+address))
	s.AwaitReady("until that server answers a probe", kit.Hook("a"))
	s.Consistently(s.Values).WithArguments(target.Validating).Should(ConsistOf(s.CA.PEM()))

	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	listener, err := new(net.ListenConfig).Listen(s.Ctx, "tcp", address)
	s.Expect(errors.Join(err, server.Listener.Close())).To(Succeed())
	server.Listener, server.TLS = listener, &tls.Config{Certificates: []tls.Certificate{s.Cluster.PublicCA.Issue().TLS()}}
	server.StartTLS()
	defer server.Close()
	clock.Advance(time.Minute)
	s.AwaitBundle("", target.Validating)
	s.Eventually(s.Reduced).WithArguments(target.Validating).Should(HaveField("Marks", BeEmpty()))
}
