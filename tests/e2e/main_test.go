//go:build e2e

// Package e2e tests cagraft under the real kustomize-controller and Helm.
// 'make e2e' provides the programs.
package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"cagraft.dev/cagraft/tests/kit"
)

var suite kit.Suite

// The folders that 'make e2e' fills.
var (
	helmDir = kit.Root("bin", "helm", "bin")
	built   = kit.Root("bin")
)

var kustomizeController *kit.Process

// policyFlags let the API server take the policy in v1beta1 too.
var policyFlags = []string{"runtime-config=admissionregistration.k8s.io/v1beta1=true"}

func TestMain(m *testing.M) { os.Exit(suite.Main(m, policyFlags, startFlux)) }

// notificationController is that of the Flux release whose kustomize-controller the tests run.
const notificationController = "github.com/fluxcd/notification-controller@v1.9.0"

func startFlux(ctx context.Context) error {
	// kustomize-controller is built against one version of source-controller's API.
	sourceVersion, err := kit.Output(exec.CommandContext(ctx, "go", "-C", "tools", "list", "-m", "-f", "{{.Version}}", "github.com/fluxcd/source-controller/api"))
	if err != nil {
		return err
	}
	for _, module := range []string{"github.com/fluxcd/kustomize-controller", "github.com/fluxcd/source-controller@" + sourceVersion, notificationController} {
		dir, err := kit.ModuleDir(ctx, "tools", module)
		if err != nil {
			return err
		}
		if _, err := suite.Kubectl(ctx, "", "apply", "--server-side", "-f", filepath.Join(dir, "config", "crd", "bases")); err != nil {
			return err
		}
	}
	if _, err := suite.Kubectl(ctx, "", "wait", "--for=condition=Established", "crd", "--all"); err != nil {
		return err
	}
	kustomizeController, err = suite.Start(filepath.Join(built, "kustomize-controller"),
		[]string{"KUBECONFIG=" + suite.Kubeconfig, "RUNTIME_NAMESPACE=default"},
		"--metrics-addr=0", "--health-addr=0", "--requeue-dependency=1s")
	return err
}
