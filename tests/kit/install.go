package kit

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Namespace is where config/default installs cagraft.
const Namespace = "cagraft-system"

// build compiles cagraft into dir, and returns the binary's path.
func build(ctx context.Context, dir string, flags ...string) (string, error) {
	binary := filepath.Join(dir, "cagraft")
	cmd := exec.CommandContext(ctx, "go", append(append([]string{"build", "-o", binary}, flags...), ".")...)
	cmd.Dir = Root()
	_, err := Output(cmd)
	return binary, err
}

// HasLeastPrivilege reports whether the API server can run that component.
func (c *Cluster) HasLeastPrivilege() bool { return c.Version.Minor() >= 30 }

// Install applies config/default, with least privilege where it can. Without a kubelet its Deployment starts no pod.
func (c *Cluster) Install(ctx context.Context) error {
	overlay := Root("config", "default")
	if c.HasLeastPrivilege() {
		overlay = Root("tests", "kit", "installation")
	}
	// Old API servers do not know the CRD's CEL fields, and drop them.
	if _, err := c.Kubectl(ctx, "", "apply", "--validate=false", "-k", overlay); err != nil {
		return err
	}
	_, err := c.Kubectl(ctx, "", "wait", "--for=condition=Established", "crd/cainjections.cagraft.dev", "crd/injectiontables.cagraft.dev")
	return err
}

// ServiceAccount returns a connection with a token of cagraft's ServiceAccount
// in that namespace.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace string) (*rest.Config, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "cagraft"}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}
	if err := c.SubResource("token").Create(ctx, account, request); err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = request.Status.Token
	return config, nil
}

// WriteKubeconfig saves a connection, and returns the file's path.
func (c *Cluster) WriteKubeconfig(config *rest.Config) (string, error) {
	dir, err := os.MkdirTemp(c.Dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "config")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"test": {
			Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData,
		}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path)
}

// Deploy applies YAML documents as Flux does: on the server side, forcing
// conflicts.
func (c *Cluster) Deploy(ctx context.Context, manager, manifests string) error {
	objects, err := ssautils.ReadObjects(strings.NewReader(manifests))
	if err != nil || len(objects) == 0 {
		return fmt.Errorf("no objects in:\n%s\n%w", manifests, err)
	}
	for _, u := range objects {
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner(manager), client.ForceOwnership); err != nil {
			return err
		}
	}
	return nil
}
