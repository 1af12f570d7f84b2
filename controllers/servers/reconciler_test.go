package servers

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

func TestWhenASilentServerIsProbedAndWhoIsTold(t *testing.T) {
	g, now := NewWithT(t), clocktesting.NewFakePassiveClock(time.Now())
	address, key := target.Address{Host: "webhook.example.com", Port: "443"}, state.Key{Kind: state.CAInjection}
	probes, told := 0, 0
	r := Reconciler{State: &state.State{}, Clock: now, Prober: &Prober{
		Networks: Everywhere(),
		Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
			probes++
			return nil, errors.New("no such host")
		},
	}}
	r.State.Probed.Subscribe(func(state.Key) { told++ })
	r.State.Readings.Set(key, &state.Reading{Interval: time.Minute})
	r.callers.Set(key, address)

	for _, step := range []struct {
		name         string
		after        time.Duration
		waits        bool
		probes, told int
		next         time.Duration
	}{
		{"the first result is news", 0, false, 1, 1, firstRetry},
		{"probes are joined", 100 * time.Millisecond, false, 1, 1, minPause - 100*time.Millisecond},
		{"the same result is no news", 19900 * time.Millisecond, false, 2, 1, 10 * time.Second},
		{"but to one who waits", 10 * time.Second, true, 3, 2, 15 * time.Second},
		{"the interval bounds the back-off", time.Hour, false, 4, 2, time.Minute},
	} {
		now.SetTime(now.Now().Add(step.after))
		if step.waits {
			r.waiting.Set(state.Caller{Key: key, Address: address}, true)
		}
		g.Expect(r.Reconcile(t.Context(), address)).To(Equal(reconcile.Result{RequeueAfter: step.next}), step.name)
		g.Expect([]int{probes, told}).To(Equal([]int{step.probes, step.told}), step.name)
	}

	r.callers.Set(key)
	now.SetTime(now.Now().Add(time.Second))
	g.Expect(r.Reconcile(t.Context(), address)).To(Equal(queue.DropTimer()))
	g.Expect(r.State.Servers.Get(address)).To(BeNil())
}
