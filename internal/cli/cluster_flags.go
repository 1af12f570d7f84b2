package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/internal/kube"
)

// clusterFlags are kubectl's connection flags, and --extra-kind.
type clusterFlags struct {
	*genericclioptions.ConfigFlags

	// namespaced adds --namespace, which means nothing to a command for targets alone.
	namespaced bool
	kinds      kindsFlag
}

func (f *clusterFlags) bind(flags *pflag.FlagSet) {
	f.ConfigFlags = genericclioptions.NewConfigFlags(false)
	f.CacheDir = nil
	if !f.namespaced {
		f.Namespace = nil
	}
	f.AddFlags(flags)
	f.kinds.bind(flags)
}

func (f *clusterFlags) connect(ctx context.Context) (client.Client, error) {
	config, err := f.config()
	if err != nil {
		return nil, err
	}
	_ = kube.MatchCertificateParser(ctx, config) // the command's own requests report a broken connection
	return kube.NewClient(config, f.kinds.Kinds)
}

func (f *clusterFlags) config() (*rest.Config, error) {
	log.SetLogger(logr.Discard())
	loader := f.ToRawKubeConfigLoader()
	raw, err := loader.RawConfig()
	switch {
	case err != nil:
		return nil, noCluster(err)
	case len(raw.Clusters) == 0 && *f.APIServer == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "":
		// kubectl's loader would fall back to localhost:8080.
		return nil, noCluster(errors.New("the kubeconfig is missing or empty"))
	case *f.Context != "" && raw.Contexts[*f.Context] == nil:
		return nil, fmt.Errorf("the kubeconfig has no context %q; 'kubectl config get-contexts' lists the values for --context", *f.Context)
	}
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, noCluster(err)
	}
	config.UserAgent = userAgent()
	config.QPS = -1 // a command limits its concurrent requests instead
	return config, nil
}

func noCluster(err error) error {
	return fmt.Errorf("cannot find a cluster; set --kubeconfig or KUBECONFIG: %w", err)
}
