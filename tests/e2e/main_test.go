//go:build e2e

// Package e2e tests cagraft under the real kustomize-controller, helm-controller and Helm.
// 'make e2e' provides the programs.
package e2e

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"cagraft.dev/cagraft/tests/kit"
)

var suite kit.Suite

var helmDir = kit.Root("bin", "helm", "bin")

var kustomizeController *kit.Process

// policyFlags let the API server take the policy in v1beta1 too.
var policyFlags = []string{"runtime-config=admissionregistration.k8s.io/v1beta1=true"}

func TestMain(m *testing.M) { os.Exit(suite.Main(m, policyFlags, startFlux)) }

func startFlux(ctx context.Context) (err error) {
	kustomizeController, err = startFluxOn(ctx, suite.Cluster)
	return err
}

// startFluxOn returns kustomize-controller.
func startFluxOn(ctx context.Context, cluster *kit.Cluster) (*kit.Process, error) {
	// kustomize-controller is built against one version of source-controller's API.
	sourceVersion, err := kit.Output(exec.CommandContext(ctx, "go", "-C", "tools", "list", "-m", "-f", "{{.Version}}", "github.com/fluxcd/source-controller/api"))
	if err != nil {
		return nil, err
	}
	for _, module := range []string{"kustomize-controller", "helm-controller", "notification-controller", "source-controller@" + sourceVersion} {
		if err := cluster.InstallFluxCRDs(ctx, module); err != nil {
			return nil, err
		}
	}
	if _, err := cluster.StartFlux("helm-controller"); err != nil {
		return nil, err
	}
	return cluster.StartFlux("kustomize-controller", "--requeue-dependency=1s")
}
