package selfsigned

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

func TestARolloutIsDoneWhileEachSlotHoldsTheNextCA(t *testing.T) {
	g, ca := NewWithT(t), testcert.NewCA("next")
	obj := &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "hook"}}
	obj.Spec.Sources, obj.Spec.Targets = []v1alpha1.Source{{Inline: "any"}}, []v1alpha1.TargetSelector{{Service: "hook"}}
	in := state.Compile(obj, nil)
	r := Reconciler{State: &state.State{Store: state.NewStore(clock.RealClock{}, state.Annotations{})}}
	r.State.SetInjection(in.Key, in)

	next, _ := bundle.Trusted(ca.PEM())
	resolved := rotation.State{}.Next(rotation.Input{Current: next, Now: time.Now()})
	read, unread := &state.Reading{State: resolved}, &state.Reading{State: resolved, Err: &source.Error{Unread: true}}
	at := func(step int) time.Time { return time.Unix(int64(step), 0) }
	for step, test := range []struct {
		name   string
		bundle *state.Reading
		slots  []string
		want   issuer.Progress
	}{
		{"the sources are still to be read", nil, []string{"", ""}, issuer.Progress{}},
		{"one slot has it", read, []string{ca.PEM(), ""}, issuer.Progress{Began: at(1)}},
		{"both have it", read, []string{ca.PEM(), ca.PEM()}, issuer.Progress{Began: at(1), Done: at(2)}},
		{"nothing changes", read, []string{ca.PEM(), ca.PEM()}, issuer.Progress{Began: at(1), Done: at(2)}},
		{"a slot is added", read, []string{ca.PEM(), ca.PEM(), ""}, issuer.Progress{Began: at(1)}},
		{"the sources cannot be read", unread, []string{ca.PEM()}, issuer.Progress{}},
	} {
		hooks := testtarget.Webhooks(test.slots...)
		r.State.Watched(hooks, hooks)
		r.State.Readings.Set(in.Key, test.bundle)
		g.Expect(r.follow(in, bundle.Fingerprint(ca.Certificate), at(step))).To(Equal(test.want), test.name)
	}
}
