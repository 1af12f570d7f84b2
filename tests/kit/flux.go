package kit

import (
	"context"
	"os"
	"path/filepath"

	"github.com/onsi/gomega"
)

// FluxModule returns the source of one of Flux's controllers.
func FluxModule(ctx context.Context, controller string) (string, error) {
	return moduleDir(ctx, Root("tests", "e2e", "tools"), "github.com/fluxcd/"+controller)
}

// InstallFluxCRDs applies those of one of Flux's controllers.
func (c *Cluster) InstallFluxCRDs(ctx context.Context, controller string) error {
	dir, err := FluxModule(ctx, controller)
	if err != nil {
		return err
	}
	return c.installCRDs(ctx, filepath.Join(dir, "config", "crd", "bases"))
}

// StartFlux runs a controller that make has built into bin.
func (c *Cluster) StartFlux(controller string, flags ...string) (*Process, error) {
	return c.Start(Root("bin", controller), []string{"KUBECONFIG=" + c.Kubeconfig, "RUNTIME_NAMESPACE=default"},
		append([]string{"--metrics-addr=0", "--health-addr=0"}, flags...)...)
}

// Alert is that of the docs, in the scenario's namespace.
func (s *Scenario) Alert() string {
	s.T.Helper()
	return WithMetadata(s.Example("guides/flux.md", "kind: Alert\n"), "namespace: "+s.Namespace)
}

// PatchAlertCRD builds Flux's CRD with the patch of the docs, and applies it.
func (s *Scenario) PatchAlertCRD() {
	s.T.Helper()
	module, err := FluxModule(s.Ctx, "notification-controller")
	s.Expect(err).NotTo(gomega.HaveOccurred())
	dir := s.T.TempDir()
	s.Expect(os.CopyFS(dir, os.DirFS(filepath.Join(module, "config", "crd", "bases")))).To(gomega.Succeed())
	overlay := "resources: [notification.toolkit.fluxcd.io_alerts.yaml]\n" + s.Example("guides/flux.md", "alerts.notification")
	s.Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(overlay), 0o600)).To(gomega.Succeed())
	s.Kubectl("", "apply", "--server-side", "-k", dir)
}
