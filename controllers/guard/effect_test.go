package guard

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testtarget"
)

// A marked slot without a bundle shows that nothing guards it, with no dry run.
func TestAGuardThatIsNotInEffectIsTriedAgainByABackOff(t *testing.T) {
	g := NewWithT(t)
	r := Effect{State: &state.State{Store: state.NewStore(clock.RealClock{}, state.Annotations{}), Installation: state.Installation{Name: "main"}}}
	mark := func(installation string) {
		hooks := testtarget.Parse(`
kind: ValidatingWebhookConfiguration
metadata: {name: hooks, annotations: {cagraft.dev/injected-by: a team/hook installation=` + installation + `}}
webhooks: [{name: a, clientConfig: {service: {namespace: team, name: hook}}}]`)
		r.State.Watched(hooks, hooks)
	}

	mark("main")
	var day time.Duration
	for tries := 1; day < 24*time.Hour; tries++ {
		result, err := r.Reconcile(t.Context(), target.Validating)
		g.Expect(result.RequeueAfter, err).To(BeNumerically("<=", day/3+2*time.Second), "a policy that is slow to act is soon seen")
		day += result.RequeueAfter
		g.Expect(tries).To(BeNumerically("<", 70))
		g.Expect(r.State.Guards.Get(target.Validating)).To(Equal(state.Guard{Checked: true}))
	}

	mark("other")
	g.Expect(r.Reconcile(t.Context(), target.Validating)).To(Equal(reconcile.Result{RequeueAfter: idle}))
	g.Expect(r.State.Guards.Get(target.Validating)).To(BeZero())
}
