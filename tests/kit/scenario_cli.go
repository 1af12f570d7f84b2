package kit

import (
	"os/exec"
	"slices"
	"strings"

	"github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

// Result is the outcome of a command.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Cagraft runs a command of the binary with that kubeconfig.
func (s *Scenario) Cagraft(kubeconfig, stdin string, args ...string) Result {
	s.T.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(s.Ctx, s.binary, args...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, raceOptions}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	s.Expect(cmd.Run()).To(gomega.Or(gomega.Succeed(), gomega.BeAssignableToTypeOf(&exec.ExitError{})))
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Check runs cagraft check on the scenario's targets, as the administrator.
func (s *Scenario) Check(args ...string) Result {
	s.T.Helper()
	return s.Cagraft(s.Cluster.Kubeconfig, "", slices.Concat([]string{"check", "-l", "app=" + s.Namespace}, modeFlags(s.T), args)...)
}

// Proxied returns a proxy in front of the API server, and a kubeconfig for it.
func (s *Scenario) Proxied(account *rest.Config) (*Proxy, string) {
	s.T.Helper()
	proxy, err := StartProxy(account)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	s.T.Cleanup(proxy.Close)
	kubeconfig, err := s.Cluster.WriteKubeconfig(proxy.Config)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	return proxy, kubeconfig
}
