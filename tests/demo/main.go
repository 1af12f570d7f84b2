// Command demo shows cagraft at work on a real API server on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

const keepFor = 8 * time.Hour

func main() {
	keep := flag.Bool("keep", false, "keep the cluster running until Ctrl-C")
	flag.Parse()
	if err := run(*keep); err != nil {
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	}
}

func run(keep bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	fmt.Println("Starting etcd, kube-apiserver, a TLS webhook and cagraft on loopback...")
	cluster, err := kit.StartCluster(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()

	controller, err := startCagraft(ctx, cluster)
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, controller.Stop())
		if err != nil {
			fmt.Fprintln(os.Stderr, "\ncagraft's log:\n"+controller.Log())
		}
	}()

	s := story{cluster: cluster, app: kit.App{Namespace: "widget-system", Name: "demo"}, ca: testcert.NewCA("widget-ca")}
	webhook := kit.StartWebhook(s.ca.Issue(s.app.DNSName()).TLS())
	defer webhook.Close()
	s.app.Port = webhook.Port
	webhook.Move(kit.CertificateMoves)

	if err := s.tell(ctx); err != nil {
		return err
	}
	fmt.Println("\nEvery result was as expected.")
	if keep {
		fmt.Printf("\nThe cluster runs until Ctrl-C, for at most %.0f hours:\n  export KUBECONFIG=%s\n  %s get cainj -A\n",
			keepFor.Hours(), cluster.Kubeconfig, cluster.Tool("kubectl"))
		select {
		case <-ctx.Done():
		case <-time.After(keepFor):
		}
	}
	return nil
}

// startCagraft runs the real binary as the ServiceAccount of config/default.
func startCagraft(ctx context.Context, cluster *kit.Cluster) (*kit.Process, error) {
	if err := cluster.Install(ctx); err != nil {
		return nil, err
	}
	account, err := cluster.ServiceAccount(ctx, kit.Namespace)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := cluster.WriteKubeconfig(account)
	if err != nil {
		return nil, err
	}
	return cluster.StartCagraft(kit.Root("bin", "cagraft"), kubeconfig, kit.Namespace, append(kit.MigrationFlags("cert-manager.io"), "--guard")...)
}
