package kit

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	trafficPause = 20 * time.Millisecond
	trafficLimit = 3 * time.Minute
)

// Traffic is a bounded loop of requests through the app's admission webhooks.
type Traffic struct {
	s    *Scenario
	sent atomic.Int64
	// passed counts the requests since the last one that failed.
	passed   atomic.Int64
	failures []error
	stop     func()
}

// StartTraffic waits for the webhook to work, and then keeps calling it.
func (s *Scenario) StartTraffic(webhook *Webhook) *Traffic {
	s.T.Helper()
	s.Eventually(func() bool {
		before := webhook.Admissions.Load()
		return s.Admit() == nil && webhook.Admissions.Load() > before
	}).Should(gomega.BeTrue())
	return s.StartCalling(s.Admit)
}

// StartTrafficToAllKinds also converts objects of the app's CRD, and calls its APIService.
func (s *Scenario) StartTrafficToAllKinds(webhook *Webhook) *Traffic {
	s.T.Helper()
	s.StoreWidgets("converted")
	call := func() error {
		admitted, converted := webhook.Admissions.Load(), webhook.Conversions.Load()
		err := errors.Join(s.Admit(), s.Convert(), s.Aggregate())
		if err == nil && (webhook.Admissions.Load() < admitted+2 || webhook.Conversions.Load() == converted) {
			return errors.New("a webhook was not called")
		}
		return err
	}
	s.Eventually(call).Should(gomega.Succeed())
	return s.StartCalling(call)
}

// StartConversions only uses an object of the app's CRD in its other version.
func (s *Scenario) StartConversions() *Traffic {
	s.T.Helper()
	s.StoreWidgets("converted")
	s.Eventually(s.Convert).Should(gomega.Succeed())
	return s.StartCalling(s.Convert)
}

// StartCalling keeps making any call.
func (s *Scenario) StartCalling(call func() error) *Traffic {
	t := &Traffic{s: s}
	t.stop = s.Every(trafficPause, func() {
		err := call()
		t.passed.Add(1)
		if err != nil {
			t.failures = append(t.failures, err)
			t.passed.Store(0)
		}
		t.sent.Add(1)
	})
	return t
}

// Await lets n more requests go through.
func (t *Traffic) Await(n int64) {
	t.s.T.Helper()
	t.s.Eventually(t.sent.Load).Should(gomega.BeNumerically(">=", t.sent.Load()+n))
}

// AwaitSuccess waits until several further requests in a row have passed.
func (t *Traffic) AwaitSuccess() {
	t.s.T.Helper()
	t.Await(5)
	t.s.Eventually(t.passed.Load).Should(gomega.BeNumerically(">=", 5))
}

// Failures ends the traffic after a few more requests, and returns those that failed.
func (t *Traffic) Failures() []error {
	t.s.T.Helper()
	t.Await(10)
	t.stop()
	t.s.T.Logf("%d of %d requests failed", len(t.failures), t.sent.Load())
	return t.failures
}

// Every calls act in the background until stop is called, the test ends, or
// a few minutes have passed.
func (s *Scenario) Every(pause time.Duration, act func()) (stop func()) {
	ctx, cancel := context.WithTimeout(s.Ctx, trafficLimit)
	done := make(chan struct{})
	go func() {
		defer close(done)
		wait.UntilWithContext(ctx, func(context.Context) { act() }, pause)
	}()
	stop = func() {
		cancel()
		<-done
	}
	s.T.Cleanup(stop)
	return stop
}
