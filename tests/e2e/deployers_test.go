//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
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
	t.Parallel()
	for _, side := range []string{"--server-side=false", "--server-side=true"} {
		t.Run(side, func(t *testing.T) {
			s := suite.New(t)
			apply := func(manifests string) { s.Kubectl(manifests, "apply", side, "-f", "-") }
			overInjectedTargets(s, apply, apply)
		})
	}
}

// chart returns a function that installs or upgrades a release of the manifests.
func chart(s *kit.Scenario, flags ...string) func(manifests string) error {
	dir := s.T.TempDir()
	s.Expect(os.Mkdir(filepath.Join(dir, "templates"), 0o750)).To(Succeed())
	s.Expect(os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("apiVersion: v2\nname: widgets\nversion: 1.0.0\n"), 0o600)).To(Succeed())
	return func(manifests string) error {
		s.Expect(os.WriteFile(filepath.Join(dir, "templates", "all.yaml"), []byte(manifests), 0o600)).To(Succeed())
		_, err := helm(s, append([]string{"upgrade", "--install", "widgets", dir}, flags...)...)
		return err
	}
}

func TestHelm(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	release := chart(s)
	overInjectedTargets(s,
		func(manifests string) { s.Expect(release(manifests)).To(Succeed()) },
		func(string) { s.Expect(helm(s, "rollback", "widgets", "1")).To(ContainSubstring("success")) })
}

func TestHelmCannotPutAPlaceholderOverACRDsBundle(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	release, placeholder := chart(s), s.WithBundle("\n").Target(target.CRD)
	s.Expect(release(placeholder)).To(Succeed())
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitReady()
	s.Kubectl("", "wait", "--for=condition=Established", "crd/"+s.Ref(target.CRD).Name)

	s.Expect(release(placeholder)).To(MatchError(MatchRegexp("caBundle")))

	s.Expect(release(s.Target(target.CRD))).To(Succeed())
	s.AwaitBundle(s.CA.PEM(), target.CRD)
}

func helm(s *kit.Scenario, args ...string) (string, error) {
	return helmIn(s.T, s.Cluster, s.Namespace, args...)
}

func helmIn(t *testing.T, cluster *kit.Cluster, namespace string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), filepath.Join(helmDir, "helm"), append([]string{"-n", namespace}, args...)...)
	cmd.Env = []string{"KUBECONFIG=" + cluster.Kubeconfig, "HOME=" + t.TempDir()}
	return kit.Output(cmd)
}
