package sources

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/verify"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

// An annotation for the API server's CA needs no request.
func TestAnAnnotationKeepsARetiredCAForTheOverlap(t *testing.T) {
	g, now := NewWithT(t), clocktesting.NewFakePassiveClock(time.Now())
	old, renewed := testcert.NewCA("old").PEM(), testcert.NewCA("renewed").PEM()
	hooks := testtarget.Parse(`
kind: ValidatingWebhookConfiguration
metadata: {name: hooks, annotations: {cert-manager.io/inject-apiserver-ca: "true"}}
webhooks: [{name: a, clientConfig: {service: {namespace: default, name: kubernetes}}}]`)
	key, source := state.AnnotationKey(hooks.Reference()), old
	r := Reconciler{
		State: &state.State{Store: state.NewStore(now, state.Annotations{Enabled: true})}, Clock: now, AnnotationOverlap: time.Hour,
		APIServerCA: func() ([]byte, error) { return []byte(source), nil },
	}
	r.State.Watched(hooks, hooks)
	r.State.Servers.Set(hooks.Slots[0].Address, &verify.Servers{Off: true})

	for _, step := range []struct {
		name, source string
		after        time.Duration
		want         []string
		failing      bool
	}{
		{"at first", old, 0, []string{old}, false},
		{"after a renewal", renewed, time.Minute, []string{old, renewed}, false},
		{"within the overlap", renewed, 59 * time.Minute, []string{old, renewed}, false},
		{"after it", renewed, 2 * time.Minute, []string{renewed}, false},
		{"while the source is broken", "text", 2 * time.Hour, []string{renewed}, true},
	} {
		source = step.source
		now.SetTime(now.Now().Add(step.after))
		g.Expect(r.Reconcile(t.Context(), key)).To(HaveField("RequeueAfter", BeNumerically(">", 0)), step.name)

		want, _ := bundle.Trusted(strings.Join(step.want, ""))
		g.Expect(r.State.Bundles.Get(key).State.Bundle().PEM()).To(Equal(want.PEM()), step.name)
		g.Expect(r.State.Bundles.Get(key).Err != nil).To(Equal(step.failing), step.name)
	}

	r.State.Watched(hooks, nil)
	g.Expect(r.Reconcile(t.Context(), key)).To(Equal(queue.DropTimer()))
	g.Expect(r.State.Bundles.Get(key)).To(BeNil())
}
