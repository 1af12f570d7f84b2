// Package kit runs a real control plane and the programs around it, all on
// loopback, for the tests and the demo.
package kit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/tests/testcert"
)

// Root returns a path in the checkout, which must hold the working directory.
// Under -trimpath a binary does not know where its source is.
func Root(path ...string) string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, filepath.Join(path...))
}

// Cluster is etcd and kube-apiserver, with an administrator's access.
type Cluster struct {
	client.WithWatch

	Config     *rest.Config
	Kubeconfig string
	Version    *version.Version
	// Dir is removed when the cluster stops.
	Dir string
	// PublicCA is among the API server's own roots.
	PublicCA testcert.Cert

	assets string
	// prefix begins the name of each scenario.
	prefix string
	env    *envtest.Environment
	// processes are ended first, since their watches would keep the API server up.
	processes []*Process
}

// StartCluster starts a control plane. Each flag is "name=value", for kube-apiserver, or "etcd:name=value".
func StartCluster(ctx context.Context, flags ...string) (_ *Cluster, err error) {
	log.SetLogger(logr.Discard())
	c := &Cluster{PublicCA: testcert.NewCA("public"), prefix: "app"}
	c.assets, err = Output(exec.CommandContext(ctx, Root("hack", "control-plane.sh")))
	if err != nil {
		return nil, err
	}
	c.Dir, err = os.MkdirTemp("", "cagraft-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()

	etcd, apiServer := &envtest.Etcd{}, &envtest.APIServer{}
	if err := reservePorts(ctx, etcd, apiServer); err != nil {
		return nil, err
	}
	etcd.Path, err = tether(c.Dir, filepath.Join(c.assets, "etcd"))
	if err != nil {
		return nil, err
	}
	roots := filepath.Join(c.Dir, "roots.pem")
	if err := os.WriteFile(roots, []byte(c.PublicCA.PEM()), 0o600); err != nil {
		return nil, err
	}
	apiServer.Path, err = tether(c.Dir, filepath.Join(c.assets, "kube-apiserver"), "SSL_CERT_FILE='"+roots+"'")
	if err != nil {
		return nil, err
	}
	apiServer.CertDir = c.Dir // or a restart would get new certificates
	for _, flag := range append([]string{"advertise-address=127.0.0.1", "endpoint-reconciler-type=none"}, flags...) {
		name, value, _ := strings.Cut(flag, "=")
		if name, forEtcd := strings.CutPrefix(name, "etcd:"); forEtcd {
			etcd.Configure().Set(name, value)
			continue
		}
		apiServer.Configure().Set(name, value)
	}
	c.env = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: etcd, APIServer: apiServer, KubectlPath: c.Tool("kubectl")},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 2 * time.Minute,
	}
	c.Config, err = c.env.Start()
	if err != nil {
		return nil, fmt.Errorf("cannot start the control plane: %w", err)
	}
	c.Config.QPS = -1
	c.Config.WarningHandler = rest.NoWarnings{}
	return c, c.connect()
}

func (c *Cluster) connect() (err error) {
	scheme := kube.Scheme()
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		return err
	}
	c.WithWatch, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	info, err := discovery.NewDiscoveryClientForConfigOrDie(c.Config).ServerVersion()
	if err != nil {
		return err
	}
	c.Version, err = version.ParseGeneric(info.GitVersion)
	if err != nil {
		return err
	}
	c.Kubeconfig, err = c.WriteKubeconfig(c.Config)
	return err
}

// Stop ends the control plane and removes its files.
func (c *Cluster) Stop() error {
	for _, p := range c.processes {
		p.Kill()
	}
	var err error
	if c.Config != nil {
		_ = c.killAPIServer() // a graceful end can take a minute, and it may be down already
	}
	if c.env != nil {
		err = c.env.Stop()
	}
	return errors.Join(err, os.RemoveAll(c.Dir))
}

// RestartAPIServer ends the API server as a crash would, calls meanwhile, and
// starts it again on the same port and data.
func (c *Cluster) RestartAPIServer(meanwhile func()) error {
	if err := c.killAPIServer(); err != nil {
		return err
	}
	meanwhile()
	return c.env.ControlPlane.APIServer.Start()
}

func (c *Cluster) killAPIServer() error {
	pid, err := c.APIServerPID()
	if err != nil {
		return err
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		return err
	}
	for syscall.Kill(pid, 0) == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

// APIServerPID returns the process id of kube-apiserver.
func (c *Cluster) APIServerPID() (int, error) { return tetheredPID(c.env.ControlPlane.APIServer.Path) }

// EtcdPID returns the process id of etcd.
func (c *Cluster) EtcdPID() (int, error) {
	return tetheredPID(c.env.ControlPlane.Etcd.Path)
}

// Tool returns the path of a program that came with the control plane.
func (c *Cluster) Tool(name string) string { return filepath.Join(c.assets, name) }

// Kubectl runs kubectl as the administrator.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, c.Tool("kubectl"), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "cache"))
	cmd.Stdin = strings.NewReader(stdin)
	return Output(cmd)
}
