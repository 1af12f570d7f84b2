//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/tests/kit"
)

// overInjectedTargets has a deployer go through the upgrades and back, each
// time with the controller stopped.
func overInjectedTargets(s *kit.Scenario, deploy func(manifests string), rollBack func(manifests string)) {
	upgrades := kit.Upgrades()
	inject := func(want string) {
		controller := s.Run("--trusted-namespaces=" + s.Namespace)
		s.RequestReconcile()
		s.AwaitReady(want)
		controller.Shutdown()
	}
	first, all := kit.Docs(commit(s, upgrades, false)...), fmt.Sprintf("into %d targets", len(upgrades))

	deploy(first)
	inject(all)
	deploy(kit.Docs(commit(s, upgrades, true)...))
	expectKept(s, upgrades)
	inject("skipped 4")
	rollBack(first)
	inject(all)
}

func TestKubectlApply(t *testing.T) {
	for _, side := range []string{"--server-side=false", "--server-side=true"} {
		t.Run(side, func(t *testing.T) {
			s := suite.New(t)
			apply := func(manifests string) { s.Kubectl(manifests, "apply", side, "-f", "-") }
			overInjectedTargets(s, apply, apply)
		})
	}
}

func TestHelm(t *testing.T) {
	s, chart := suite.New(t), t.TempDir()
	s.Expect(os.Mkdir(filepath.Join(chart, "templates"), 0o750)).To(Succeed())
	s.Expect(os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("apiVersion: v2\nname: widgets\nversion: 1.0.0\n"), 0o600)).To(Succeed())

	overInjectedTargets(s, func(manifests string) {
		s.Expect(os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(manifests), 0o600)).To(Succeed())
		helm(s, "upgrade", "--install", "widgets", chart)
	}, func(string) { helm(s, "rollback", "widgets", "1") })
}

func helm(s *kit.Scenario, args ...string) string {
	s.T.Helper()
	cmd := exec.CommandContext(s.Ctx, filepath.Join(fluxTools, "helm"), append([]string{"-n", s.Namespace}, args...)...)
	cmd.Env = []string{"KUBECONFIG=" + s.Cluster.Kubeconfig, "HOME=" + s.T.TempDir()}
	out, err := kit.Output(cmd)
	s.Expect(err).NotTo(HaveOccurred())
	return out
}
