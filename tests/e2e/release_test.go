//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euc", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := kit.Output(cmd)
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), out)
	return out
}

func makeRelease(t *testing.T, script string, env ...string) string {
	t.Helper()
	buildsRelease.Lock()
	defer buildsRelease.Unlock()
	return shell(t, kit.Root(), script, env...)
}

func TestAReleaseWorksOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	makeRelease(t, fmt.Sprintf(`make dist VERSION=v0.0.0-test IMAGE=example.com/cagraft:v1 PLATFORMS=%s-%s DIST="$TO"`, runtime.GOOS, runtime.GOARCH), "TO="+dir)
	shell(t, dir, "{ sha256sum -c checksums.txt || shasum -a 256 -c checksums.txt; } && tar -xzf cagraft_v0.0.0-test_*.tar.gz && grep example.com/cagraft:v1 install.yaml")

	s := onEmptyCluster(t, filepath.Join(dir, "cagraft"), func(cluster *kit.Cluster) {
		NewWithT(t).Expect(cluster.Kubectl(t.Context(), "", "apply", "--server-side", "-f", filepath.Join(dir, "install-guarded.yaml"))).NotTo(BeEmpty())
	})
	s.Deploy(s.Targets(), s.Source(s.CA.PEM()), s.Injection())
	runDeployment(s)
	s.AwaitReady("into 4 targets")
	s.AwaitGuarded()

	env := []string{"PATH=" + dir + ":" + s.Cluster.Tool("") + ":" + os.Getenv("PATH"), "KUBECONFIG=" + s.Cluster.Kubeconfig}
	for command, want := range map[string]string{
		"cagraft version":                                      "cagraft v0.0.0-test",
		"kubectl cagraft check --strict":                       "0 blocking",
		"kubectl cagraft check --help":                         "kubectl cagraft check [flags]",
		"kubectl __complete cagraft check --kind ''":           "validating",
		"cagraft __complete run --server-side-apply ''":        "auto",
		"cagraft completion bash | tee script; bash -n script": "__start_cagraft",
	} {
		s.Expect(shell(t, dir, command, env...)).To(ContainSubstring(want), command)
	}
}

func TestGoInstallFromAFreshClone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell(t, dir, `git clone -q "file://$FROM" clone && cd clone && go install . && cd .. && rm -rf clone`, "FROM="+kit.Root(), "GOBIN="+dir)

	s := kit.NewScenario(t, suite.New(t).Cluster, filepath.Join(dir, "cagraft"))
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitReady("into 1 target")
}
