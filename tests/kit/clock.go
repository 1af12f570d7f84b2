package kit

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"

	"cagraft.dev/cagraft/internal/cli"
)

const (
	// clockVariable turns a test binary into cagraft, and names the file that has
	// how far its clock is ahead.
	clockVariable = "CAGRAFT_TEST_CLOCK"
	clockTick     = 5 * time.Millisecond
)

// Clock runs at the real pace, and jumps when a test says so.
type Clock struct {
	s     *Scenario
	file  string
	ahead time.Duration
}

// UseClock puts each controller that the scenario starts from now on onto one clock.
func (s *Scenario) UseClock() *Clock {
	s.clock = &Clock{s: s, file: filepath.Join(s.T.TempDir(), "ahead")}
	s.clock.Advance(0)
	return s.clock
}

// Now is the time of the controllers.
func (c *Clock) Now() time.Time { return time.Now().Add(c.ahead) }

// Advance fires the timers of that much time. A jump of months takes seconds,
// since the fake clock steps through each tick of the work queues.
func (c *Clock) Advance(d time.Duration) {
	c.s.T.Helper()
	c.ahead += d
	c.s.Expect(os.WriteFile(c.file+".next", []byte(c.ahead.String()), 0o600)).To(gomega.Succeed())
	c.s.Expect(os.Rename(c.file+".next", c.file)).To(gomega.Succeed())
}

// AdvanceTo is for a moment that real time may pass by itself.
func (c *Clock) AdvanceTo(at time.Time) {
	c.s.T.Helper()
	c.Advance(max(at.Sub(c.Now()), 0))
}

// runOnClock is cagraft's main, on the clock of a test.
func runOnClock(file string) int {
	now := func() time.Time {
		text, readErr := os.ReadFile(file)
		ahead, err := time.ParseDuration(string(text))
		if err != nil {
			panic(fmt.Sprint("cannot read the clock: ", readErr, err))
		}
		return time.Now().Add(ahead)
	}
	clock := clocktesting.NewFakeClock(now())
	go func() {
		for range time.Tick(clockTick) {
			clock.SetTime(now())
		}
	}()
	return cli.Execute(ctrl.SetupSignalHandler(), os.Args, cli.Environment{Clock: clock, Dial: dialLoopback})
}
