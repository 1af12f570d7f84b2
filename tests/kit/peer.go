package kit

import (
	"context"
	"os/exec"
	"path/filepath"
)

// InstallCertManager applies the Certificate CRD of the peer's cert-manager.
func (c *Cluster) InstallCertManager(ctx context.Context) error {
	module, err := moduleDir(ctx, Root("tests", "peer"), "github.com/cert-manager/cert-manager")
	if err != nil {
		return err
	}
	return c.installCRDs(ctx, filepath.Join(module, "deploy", "crds", "cert-manager.io_certificates.yaml"))
}

func (c *Cluster) installCRDs(ctx context.Context, path string) error {
	if _, err := c.Kubectl(ctx, "", "apply", "--server-side", "-f", path); err != nil {
		return err
	}
	_, err := c.Kubectl(ctx, "", "wait", "--for=condition=Established", "-f", path)
	return err
}

// StartCainjector runs the peer, which 'make bin/cainjector' builds.
func (c *Cluster) StartCainjector(kubeconfig string) (*Process, error) {
	return c.Start(Root("bin", "cainjector"), []string{"KUBECONFIG=" + kubeconfig})
}

// moduleDir returns the source of a dependency of the module in dir.
func moduleDir(ctx context.Context, dir, module string) (string, error) {
	if _, err := Output(exec.CommandContext(ctx, "go", "-C", dir, "mod", "download", module)); err != nil {
		return "", err
	}
	return Output(exec.CommandContext(ctx, "go", "-C", dir, "list", "-m", "-f", "{{.Dir}}", module))
}
