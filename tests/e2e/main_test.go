//go:build e2e

// Package e2e tests cagraft under the real kustomize-controller, helm-controller and Helm.
// 'make e2e' provides the programs.
package e2e

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"testing"

	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/tests/kit"
)

var suite kit.Suite

var helmDir = kit.Root("bin", "helm", "bin")

// kustomizeControllers has the process of each cluster.
var kustomizeControllers state.Map[*kit.Cluster, *kit.Process]

// buildsRelease is held by a test that has make write bin/linux-amd64/cagraft, or its like.
var buildsRelease sync.Mutex

// policyFlags let the API server take the policy in v1beta1 too.
var policyFlags = []string{"runtime-config=admissionregistration.k8s.io/v1beta1=true"}

func TestMain(m *testing.M) { os.Exit(suite.Main(m, policyFlags, startFlux)) }

func startFlux(ctx context.Context, cluster *kit.Cluster) error {
	// kustomize-controller is built against one version of source-controller's API.
	sourceVersion, err := kit.Output(exec.CommandContext(ctx, "go", "-C", "tools", "list", "-m", "-f", "{{.Version}}", "github.com/fluxcd/source-controller/api"))
	if err != nil {
		return err
	}
	for _, module := range []string{"kustomize-controller", "helm-controller", "notification-controller", "source-controller@" + sourceVersion} {
		if err := cluster.InstallFluxCRDs(ctx, module); err != nil {
			return err
		}
	}
	if _, err := cluster.StartFlux("helm-controller"); err != nil {
		return err
	}
	process, err := cluster.StartFlux("kustomize-controller", "--requeue-dependency=1s")
	kustomizeControllers.Set(cluster, process)
	return err
}
