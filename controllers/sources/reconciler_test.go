package sources

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

// fixture serves an annotation for the API server's CA, which takes no request.
type fixture struct {
	*WithT
	*Reconciler
	t      *testing.T
	now    *clocktesting.FakePassiveClock
	hooks  *target.Target
	source string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{WithT: NewWithT(t), t: t, now: clocktesting.NewFakePassiveClock(time.Now()), hooks: testtarget.Parse(`
kind: ValidatingWebhookConfiguration
metadata: {name: hooks, annotations: {cert-manager.io/inject-apiserver-ca: "true"}}
webhooks: [{name: a, clientConfig: {service: {namespace: default, name: kubernetes}}}]`)}
	f.Reconciler = &Reconciler{
		State: &state.State{Store: state.NewStore(f.now, state.Annotations{Enabled: true})}, Clock: f.now, AnnotationOverlap: time.Hour,
		APIServerCA: func() ([]byte, error) { return []byte(f.source), nil },
	}
	f.State.Watched(f.hooks, f.hooks)
	return f
}

// after syncs that much later, and returns the bundle, if there is one.
func (f *fixture) after(d time.Duration) *state.Reading {
	f.t.Helper()
	key := state.AnnotationKey(f.hooks.Reference())
	f.now.SetTime(f.now.Now().Add(d))
	f.Expect(f.Reconcile(f.t.Context(), key)).To(HaveField("RequeueAfter", BeNumerically(">", 0)))
	return f.State.Readings.Get(key)
}

func trust(cas ...testcert.Cert) OmegaMatcher {
	var pem strings.Builder
	for _, ca := range cas {
		pem.WriteString(ca.PEM())
	}
	want, _ := bundle.Trusted(pem.String())
	return WithTransform(func(b *state.Reading) string { return b.State.Bundle().PEM() }, Equal(want.PEM()))
}

var old, renewed = testcert.NewCA("old"), testcert.NewCA("renewed")

func TestARetiredCAStaysForTheOverlap(t *testing.T) {
	f := newFixture(t)
	f.State.Servers.Set(f.hooks.Slots[0].Address, &verify.Servers{Off: true})
	f.source = old.PEM()
	f.Expect(f.after(0)).To(trust(old))

	f.source = renewed.PEM()
	f.Expect(f.after(time.Minute)).To(trust(old, renewed))
	f.Expect(f.after(59 * time.Minute)).To(trust(old, renewed))
	f.Expect(f.after(2 * time.Minute)).To(trust(renewed))

	f.source = "no certificate"
	f.Expect(f.after(2 * time.Hour)).To(And(trust(renewed), HaveField("Err.Reason", v1alpha1.InvalidBundleReason)))

	f.State.Watched(f.hooks, nil)
	f.Expect(f.after(0)).To(trust(renewed), "the target may be created again")
	f.Expect(f.after(orphanGrace)).To(BeNil())
}

func TestACAThatIsInUseOutlastsTheLastTargetByTheOverlap(t *testing.T) {
	f := newFixture(t)
	stale, _ := verify.ParseChain("endpoint", []byte(old.Issue("kubernetes.default.svc").PEM()))
	f.State.Servers.Set(f.hooks.Slots[0].Address, &verify.Servers{Began: f.now.Now(), Answers: verify.Answers{Chains: []verify.Chain{stale}}})
	f.source = old.PEM()
	f.after(0)
	f.source = renewed.PEM()
	f.after(time.Minute)
	f.Expect(f.after(2 * time.Hour)).To(trust(old, renewed))

	f.State.Watched(f.hooks, nil)
	f.after(0)
	f.State.Watched(f.hooks, f.hooks)
	f.Expect(f.after(time.Minute)).To(trust(old, renewed))

	f.State.Watched(f.hooks, nil)
	f.after(0)
	f.Expect(f.after(59 * time.Minute)).To(trust(old, renewed))
	f.Expect(f.after(2 * time.Minute)).To(BeNil())
}
