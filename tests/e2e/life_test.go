//go:build e2e

package e2e

import (
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// life is an app whose every change is one commit. It has the guard wherever the cluster can.
type life struct {
	*kit.Scenario
	webhook *kit.Webhook
	guarded bool
	// commit returns once the deployer has succeeded, and has applied all of it.
	commit func(manifests ...string)
	// controller is the one that run has started last.
	controller   *kit.Controller
	installation kit.Installation
}

var deployers = map[string]func(*kit.Scenario) func(...string){
	"Kustomization": func(s *kit.Scenario) func(...string) {
		git := newRepo(s, "operator")
		return func(manifests ...string) { git.push(manifests...).awaitReady() }
	},
	"HelmRelease": func(s *kit.Scenario) func(...string) {
		release := newRelease(s, "install: {disableWait: true}", "upgrade: {disableWait: true}")
		return func(manifests ...string) { release.publish(manifests...).awaitReady() }
	},
	"Helm": func(s *kit.Scenario) func(...string) {
		release := chart(s)
		return func(manifests ...string) { s.Expect(release(kit.Docs(manifests...))).To(Succeed()) }
	},
}

// TestTheLifeOfASlot runs with the guard on a current Kubernetes, and without on an older one.
func TestTheLifeOfASlot(t *testing.T) {
	t.Parallel()
	stories := []func(*life){
		aChartBringsItsOwnCAAndDropsItAgain, slotsMoveToAPublicURL, aSlotMovesToAPublicURLAsItsKeeperGoes, aServiceIsRenamedAlone, theKeeperIsRemoved,
		targetsAreCreatedAgain, aCRDGainsItsFirstConversion, slotsMoveToAnotherSelectedService, manyWebhooksAreRenamed,
		anAdoptedCAFollowsItsServer, aDummyCAGoes, anOperatorInjectsItsOwnCA,
		aChartsSecretStaysTheCharts, aSelfSignedServiceIsRenamed, aSecretIsTakenOverFromCertgen,
	}
	for name, deployer := range deployers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if s := suite.New(t); suite.HasPolicies() {
				s.UsePolicies("guard")
			}
			for _, story := range stories {
				t.Run(kit.NameOf(story), func(t *testing.T) {
					s := suite.New(t)
					l := &life{Scenario: s, webhook: s.ServeWebhook(), guarded: suite.HasPolicies(), commit: deployer(s)}
					l.installation = s.Install("self-signed", "no-leader-election")
					l.run()
					story(l)
				})
			}
		})
	}
}

func (l *life) run() { l.controller = l.installation.Run("--guard=" + strconv.FormatBool(l.guarded)) }

// settle waits until the CAInjection has done all that it can.
func (l *life) settle() {
	l.T.Helper()
	l.AwaitReady()
	if l.guarded {
		l.AwaitGuarded()
	}
}

// keeper is a CAInjection with its source.
func (l *life) keeper(lines ...string) string {
	return kit.Docs(l.Source(l.CA.PEM()), l.Injection(append(lines, "rotation: {overlap: 1h}")...))
}

// begin deploys all kinds of target with these manifests, and keeps calling them.
func (l *life) begin(app kit.App, manifests ...string) *kit.Traffic {
	l.T.Helper()
	l.commit(append(manifests, l.For(app).Targets())...)
	l.settle()
	return l.StartTrafficToAllKinds(l.webhook)
}

// placeholder has Cg== in each slot, unless only the guard could get that deployed.
func (l *life) placeholder() kit.App {
	if l.guarded {
		return l.WithBundle("\n")
	}
	return l.App
}

// expectCalls lets calls fail only without the guard, and only until the repair.
func (l *life) expectCalls(traffic *kit.Traffic) {
	l.T.Helper()
	traffic.AwaitSuccess()
	failures := traffic.Failures()
	if l.guarded {
		l.Expect(failures).To(BeEmpty())
	}
}

// expectFilled makes a commit, after which no slot has been stored without the bundle, if there is a guard.
func (l *life) expectFilled(manifests ...string) {
	l.T.Helper()
	var lacking atomic.Int64
	for _, kind := range target.BuiltIn {
		defer l.React(kind, func(t *target.Target) {
			if slices.ContainsFunc(t.Slots, func(s target.Slot) bool { return !strings.Contains(s.Value(), l.CA.PEM()) }) {
				lacking.Add(1)
			}
		})()
	}
	l.commit(manifests...)
	l.settle()
	l.AwaitBundle(l.CA.PEM(), target.BuiltIn...)
	if l.guarded {
		l.Expect(lacking.Load()).To(BeZero(), "versions without the bundle")
	}
}

// awaitTrust waits until each slot has these CAs, in any order, and no other.
func (l *life) awaitTrust(cas ...testcert.Cert) {
	l.T.Helper()
	canonical := func(value string) string {
		b, _ := bundle.Trusted(value)
		return b.PEM()
	}
	for _, kind := range target.BuiltIn {
		l.Eventually(l.Values).WithArguments(kind).Should(HaveEach(WithTransform(canonical, Equal(kit.PEM(cas...)))), kind.Name)
	}
}
