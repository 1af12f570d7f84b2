package lockout

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

func TestSuppliesBundle(t *testing.T) {
	for name, test := range map[string]struct {
		winner *state.Injection
		want   bool
	}{
		"an active winner":         {&state.Injection{}, true},
		"no winner":                {nil, false},
		"a suspended winner":       {&state.Injection{Suspended: true}, false},
		"a winner without sources": {&state.Injection{Sourceless: true}, false},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(suppliesBundle(test.winner)).To(Equal(test.want)) })
	}
}

func TestOnlyTheWebhookThatRefusesTheLeaseIsWritten(t *testing.T) {
	ca, stale := testcert.NewCA("current").PEM(), testcert.NewCA("stale").PEM()
	current, _ := bundle.Trusted(ca)
	in := state.Compile(&v1alpha1.CAInjection{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "main"},
		Spec:       v1alpha1.CAInjectionSpec{Sources: []v1alpha1.Source{{}}, Targets: []v1alpha1.TargetSelector{{Service: "hook"}}},
	}, nil)
	reading := &state.Reading{State: rotation.State{}.Next(rotation.Input{Current: current, Now: time.Now()})}

	// The target has the webhooks a and b, and b refuses the Lease.
	for name, test := range map[string]struct{ a, b, wantWrite string }{
		"both webhooks are empty":         {"", "", ca},
		"both webhooks hold a stale CA":   {stale, stale, ca},
		"only the other webhook is empty": {"", ca, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			view := state.View{Target: testtarget.Webhooks(test.a, test.b), Winners: map[string]*state.Injection{"a": in, "b": in}}
			plan := planFor(state.Installation{Name: "here"}, view, "b", reading)
			g.Expect(plan).To(HaveLen(1))
			g.Expect(plan[0].Slot.Name).To(Equal("b"))
			g.Expect(plan[0].Write.PEM()).To(Equal(test.wantWrite))
		})
	}
}
