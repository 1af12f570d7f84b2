package kit

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Connect takes an existing cluster, by its context in the kubeconfig. kubectl must be on the PATH.
func Connect(name, dir string) (*Cluster, error) {
	log.SetLogger(logr.Discard())
	config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	if err != nil {
		return nil, err
	}
	if config.Contexts[name] == nil {
		return nil, fmt.Errorf("the kubeconfig has no context %q; see 'kubectl config get-contexts'", name)
	}
	config.CurrentContext = name
	kubectl, err := exec.LookPath("kubectl")
	if err != nil {
		return nil, err
	}

	// A scenario deletes by its name, which nothing else on the cluster may have.
	c := &Cluster{Dir: dir, assets: filepath.Dir(kubectl), prefix: "cagrafttest" + strings.ToLower(rand.Text()[:6])}
	c.Config, err = clientcmd.NewDefaultClientConfig(*config, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	c.Config.QPS = -1
	if err := c.connect(); err != nil {
		return nil, err
	}
	// Only the original has all ways to log in.
	return c, clientcmd.WriteToFile(*config, c.Kubeconfig)
}
