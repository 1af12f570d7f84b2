//go:build e2e

// Package e2e tests cagraft under the real kustomize-controller and Helm.
// 'make e2e' provides the programs.
package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cagraft.dev/cagraft/tests/kit"
)

var suite kit.Suite

// The folders that 'make e2e' fills.
var (
	fluxTools = kit.Root("bin", "flux", "bin")
	built     = kit.Root("bin")
)

var kustomizeController *kit.Process

var policyFlags = []string{"feature-gates=MutatingAdmissionPolicy=true", "runtime-config=admissionregistration.k8s.io/v1beta1=true"}

func TestMain(m *testing.M) { os.Exit(suite.Main(m, policyFlags, startFlux)) }

func startFlux(ctx context.Context) error {
	manifests, err := kit.Output(exec.CommandContext(ctx, filepath.Join(fluxTools, "flux"), "install", "--export"))
	if err != nil {
		return err
	}
	crds := slices.DeleteFunc(strings.Split(manifests, "\n---\n"), func(document string) bool {
		return !strings.Contains(document, "\nkind: CustomResourceDefinition\n")
	})
	// The controller is newer than the command line, and brings its own CRD.
	module, err := kit.ModuleDir(ctx, "tools", "github.com/fluxcd/kustomize-controller")
	if err != nil {
		return err
	}
	own, err := os.ReadFile(filepath.Join(module, "config", "crd", "bases", "kustomize.toolkit.fluxcd.io_kustomizations.yaml"))
	if err != nil {
		return err
	}
	if err := suite.Deploy(ctx, "flux", kit.Docs(append(crds, string(own))...)); err != nil {
		return err
	}
	if _, err := suite.Kubectl(ctx, "", "wait", "--for=condition=Established", "crd", "--all"); err != nil {
		return err
	}
	kustomizeController, err = suite.Start(filepath.Join(built, "kustomize-controller"),
		[]string{"KUBECONFIG=" + suite.Kubeconfig, "RUNTIME_NAMESPACE=default"},
		"--metrics-addr=0", "--health-addr=0", "--requeue-dependency=1s")
	return err
}
