package kit

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// Controller is the real binary, behind a proxy of its own.
type Controller struct {
	*Process
	*Proxy

	s               *Scenario
	health, metrics string
}

// Run starts the controller as the shipped ServiceAccount, without leader
// election unless a flag turns it on, and waits until it is ready.
func (s *Scenario) Run(flags ...string) *Controller {
	s.T.Helper()
	return s.RunWith(nil, flags...)
}

// RunWith is Run with a hook in the proxy from the first request on.
func (s *Scenario) RunWith(hook Interceptor, flags ...string) *Controller {
	s.T.Helper()
	c := s.Launch(s.Account(Namespace), hook, append([]string{"--enable-leader-election=false"}, flags...)...)
	c.AwaitReady()
	return c
}

// Account connects as cagraft's ServiceAccount in that namespace.
func (s *Scenario) Account(namespace string) *rest.Config {
	s.T.Helper()
	config, err := s.Cluster.ServiceAccount(s.Ctx, namespace)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	return config
}

// Launch starts the controller with exactly these flags, and stops it at the
// end of the test.
func (s *Scenario) Launch(account *rest.Config, hook Interceptor, flags ...string) *Controller {
	s.T.Helper()
	return s.launch(Namespace, account, hook, flags)
}

func (s *Scenario) launch(namespace string, account *rest.Config, hook Interceptor, flags []string) *Controller {
	s.T.Helper()
	c := &Controller{s: s}
	var kubeconfig string
	c.Proxy, kubeconfig = s.Proxied(account)
	c.Intercept(hook)
	c.health, c.metrics = s.FreeAddress(), s.FreeAddress()

	// The listeners come last, so that they stay on loopback whatever the flags say.
	flags = slices.Concat(modeFlags(s.T), flags, []string{"--health-addr=" + c.health, "--metrics-addr=" + c.metrics})
	var err error
	binary, env := s.binary, []string(nil)
	if s.clock != nil {
		binary, err = os.Executable()
		s.Expect(err).NotTo(gomega.HaveOccurred())
		env = []string{clockVariable + "=" + s.clock.file}
	}
	c.Process, err = s.Cluster.startCagraft(binary, env, kubeconfig, namespace, flags)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	s.T.Cleanup(func() {
		c.Kill()
		// A table that outlasts its controller would fill the slots of the next test.
		s.Expect(client.IgnoreNotFound(s.Cluster.DeleteAllOf(s.Ctx, &v1alpha1.InjectionTable{}))).To(gomega.Succeed())
		if c.Died() {
			s.T.Error("the controller has died")
		}
		if s.T.Failed() {
			s.T.Log("cagraft's log:\n" + c.Log())
		}
		s.Expect(c.Log()).NotTo(gomega.MatchRegexp("DATA RACE|panic|PRIVATE KEY"))
		if lastMode(flags) == "false" {
			s.Expect(c.applies.Load()).To(gomega.BeZero(), "no request of any kind may be an apply")
		}
	})
	return c
}

// FreeAddress returns a loopback address that nothing listens on.
func (s *Scenario) FreeAddress() string {
	s.T.Helper()
	address, err := FreeAddress(s.Ctx)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	return address
}

// AwaitReady waits for the readiness probe to pass.
func (c *Controller) AwaitReady() {
	c.s.T.Helper()
	c.s.Eventually(func() string { return c.Probe("/readyz") }).Should(gomega.Equal("ok"))
}

// Probe returns the answer of a health endpoint, or the error.
func (c *Controller) Probe(path string) string { return c.fetch(c.health, path) }

// Metrics returns the metrics page.
func (c *Controller) Metrics() string { return c.fetch(c.metrics, "/metrics") }

func (c *Controller) fetch(address, path string) string {
	body, err := Fetch(c.s.Ctx, "http://"+address+path)
	if err != nil {
		return err.Error()
	}
	return body
}

// Kill ends the controller as a crash would. Requests that a hook still holds never
// reach the API server, even if the proxy has yet to notice that their client is gone.
func (c *Controller) Kill() {
	c.Process.Kill()
	c.orphaned.Store(true)
}

// Shutdown stops the controller, and expects a clean exit.
func (c *Controller) Shutdown() {
	c.s.T.Helper()
	c.s.Expect(c.Stop()).To(gomega.Succeed())
	c.s.Expect(c.ExitCode()).To(gomega.BeZero())
}

// Writes returns the recorded requests that changed something.
func (c *Controller) Writes() []Request { return c.Requests(Request.IsWrite) }

// TargetWrites returns the recorded requests that changed a target.
func (c *Controller) TargetWrites() []Request { return c.Requests(Request.IsTargetWrite) }

// AwaitQuiet waits for half a second without a write, and forgets the requests.
func (c *Controller) AwaitQuiet() {
	c.s.T.Helper()
	c.s.Eventually(func(g gomega.Gomega) {
		defer c.Reset()
		// The API server holds a creation back for two seconds while its CRD is new.
		g.Expect(c.writing.Load()).To(gomega.BeZero(), "a write is under way")
		g.Expect(c.Writes()).To(gomega.BeEmpty())
	}).WithPolling(250 * time.Millisecond).MustPassRepeatedly(3).Should(gomega.Succeed())
}

var statusWaits = regexp.MustCompile(`controller_runtime_reconcile_total\{controller="status",result="requeue_after"\} \d+`)

// AwaitStatusWait makes a change, and returns once a status is waiting for a write.
func (c *Controller) AwaitStatusWait(change func()) {
	c.s.T.Helper()
	waits := func() string { return statusWaits.FindString(c.Metrics()) }
	c.s.Eventually(waits).ShouldNot(gomega.BeEmpty())
	before := waits()
	change()
	c.s.Eventually(waits).ShouldNot(gomega.Equal(before))
}

func lastMode(flags []string) (mode string) {
	for _, flag := range flags {
		if value, ok := strings.CutPrefix(flag, "--server-side-apply="); ok {
			mode = value
		}
	}
	return mode
}
