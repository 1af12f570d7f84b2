// Command cagraft injects CA bundles without blocking upgrades.
package main

import (
	"os"

	ctrl "sigs.k8s.io/controller-runtime"

	"cagraft.dev/cagraft/internal/cli"
)

func main() {
	os.Exit(cli.Execute(ctrl.SetupSignalHandler(), os.Args))
}
