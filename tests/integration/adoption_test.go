package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestALiveCAIsAdoptedHoweverItsSlotIsGained(t *testing.T) {
	t.Parallel()
	const overlap = "rotation: {overlap: 1h}"
	live := testcert.NewCA("live")
	kind := target.Mutating
	// Each sets the scene, and returns what gains the slot.
	for name, prepare := range map[string]func(*kit.Scenario, kit.App) func(){
		"access is granted": func(s *kit.Scenario, app kit.App) func() {
			s.Deploy(app.Header(kind)+"webhooks:\n"+app.Webhook("a", app.ViaURL("/admit")), s.Injection(overlap, "targets: [{name: "+s.Name+"}]"))
			return func() { s.Annotate(kind, v1alpha1.AllowedNamespacesAnnotation, s.Namespace) }
		},
		"a label is added": func(s *kit.Scenario, app kit.App) func() {
			s.Deploy(app.Webhooks(kind, "a"), s.Injection(overlap, "targets: [{labelSelector: {matchLabels: {inject: "+s.Name+"}}}]"))
			return func() { s.Kubectl("", "label", "mutatingwebhookconfiguration", s.Name, "inject="+s.Name) }
		},
		"the target is created": func(s *kit.Scenario, app kit.App) func() {
			s.Deploy(s.Injection(overlap))
			return func() { s.Deploy(app.Webhooks(kind, "a")) }
		},
		"the target is created again": func(s *kit.Scenario, app kit.App) func() {
			s.Deploy(s.Webhooks(kind, "a"), s.Injection(overlap))
			return func() {
				s.Delete(s.Target(kind))
				s.Deploy(app.Webhooks(kind, "a"))
			}
		},
		"a webhook is added": func(s *kit.Scenario, app kit.App) func() {
			s.Deploy(s.Webhooks(kind, "b"), s.Injection(overlap))
			return func() { s.Deploy(app.Webhooks(kind, "a")) }
		},
		"the slot moves to the Service": func(s *kit.Scenario, app kit.App) func() {
			s.Deploy(strings.Replace(app.Webhooks(kind, "a"), "name: widget-webhook", "name: other", 1), s.Injection(overlap))
			return func() { s.Deploy(app.Webhooks(kind, "a")) }
		},
		"its winner is deleted": func(s *kit.Scenario, _ kit.App) func() {
			first := s.CAInjection("first", "sources: [{secret: {name: live}}]\ntargets: [{service: widget-webhook}]")
			s.Deploy(s.Webhooks(kind, "a"), s.Secret("live", live.PEM()), first, s.Injection(overlap))
			return func() { s.Delete(first) }
		},
		"it stops yielding": func(s *kit.Scenario, app kit.App) func() {
			s.Deploy(app.Webhooks(kind, "a"), s.Injection(overlap, "fieldOwnership: {onConflict: Yield}"))
			return func() { s.Deploy(s.Injection(overlap)) }
		},
	} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", restart=", restart), func(t *testing.T) {
				s := suite.New(t)
				s.Deploy(s.Source(s.CA.PEM()))
				gain := prepare(s, s.WithBundle(live.PEM()))
				controller := s.Run()
				s.Eventually(func() *v1alpha1.BundleStatus { return s.Get("main").Status.Bundle }).Should(HaveField("Adopted", BeEmpty()))
				if name == "its winner is deleted" {
					s.Await("first", meta.ReadyCondition, meta.SucceededReason)
				}

				if restart {
					controller.Kill()
				}
				gain()
				if restart {
					s.Run()
				}

				s.AwaitBundle(kit.PEM(s.CA, live), kind)
				s.Eventually(func() []v1alpha1.AdoptedCertificate { return s.Get("main").Status.Bundle.Adopted }).Should(ConsistOf(HaveField("Subject", "CN=live")))
			})
		}
	}
}

func TestANewTargetDoesNotGetAnOverwriteAdopted(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("rotation: {overlap: 1h}"))
	controller := s.Run()
	s.AwaitReady()
	valve := kit.NewValve().Shut()
	controller.Intercept(valve.OnRequests(func(r kit.Request) bool { return strings.Contains(r.Path, "/cainjections/") }))

	s.Overwrite(target.Validating, "someone", testcert.NewCA("planted").PEM())
	s.Deploy(s.Target(target.Mutating), s.Injection("rotation: {overlap: 1h}", "targets: [{service: widget-webhook}, {service: further}]"))
	valve.Open()

	s.Expect(s.AwaitReady("into 2 targets").Status.Bundle.Adopted).To(BeEmpty())
	s.AwaitBundle(s.CA.PEM(), target.Validating, target.Mutating)
}

func TestRetiringCAsGiveWayToTheLimitOfATarget(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	var hooks []string
	for i := range 40 {
		hooks = append(hooks, fmt.Sprint("hook", i))
	}
	s.Deploy(s.Target(target.APIService), s.Injection("rotation: {overlap: 1h}"))
	clock := s.UseClock()
	s.Run()

	// Each is as large as five CAs with RSA-4096, so the fourth is too many.
	var cas []string
	for i := range 5 {
		if i == 3 { // only now, since each write of it is slow under the race detector
			s.Deploy(s.Webhooks(target.Validating, hooks...))
			s.AwaitReady("3 certificates into 2 targets")
		}
		cas = append(cas, testcert.NewCA(strings.Repeat("x", 3200)).PEM())
		clock.Advance(2 * time.Second)
		s.Deploy(s.Source(cas[i]))
		s.AwaitReady(fmt.Sprint(i+1, " certificate"))
	}

	s.AwaitReady("5 certificates", "removed early to stay within the size limit in 1 target")
	s.Expect(s.Values(target.Validating)).To(HaveEach(And(ContainSubstring(cas[4]), ContainSubstring(cas[3]), ContainSubstring(cas[2]), Not(ContainSubstring(cas[1])))))
	s.Expect(s.Values(target.APIService)).To(HaveEach(ContainSubstring(cas[0])))
}
