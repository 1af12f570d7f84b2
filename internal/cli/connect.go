package cli

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/flowcontrol"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// connect returns the controller's connection and its own namespace.
func (o *runOptions) connect(ctx context.Context) (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, "", noCluster(err)
	}
	config.UserAgent = userAgent()

	// As in Flux, the client's own limit applies only where the API server has
	// none. Waiting for it would keep a claim for longer.
	config.QPS, config.Burst = o.client.QPS, o.client.Burst
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if enabled, err := flowcontrol.IsEnabled(ctx, config); err == nil && enabled {
		config.QPS, config.Burst = -1, -1
	}

	ofKubeconfig, _, err := loader.Namespace()
	if err != nil {
		return nil, "", err
	}
	ofPod, _ := os.ReadFile(podNamespaceFile) // absent outside a pod
	return config, cmp.Or(os.Getenv("RUNTIME_NAMESPACE"), strings.TrimSpace(string(ofPod)), ofKubeconfig), nil
}

func userAgent() string { return "cagraft/" + currentVersion() }
