// Command cagraft injects CA bundles without blocking upgrades.
package main

import (
	"os"

	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"

	"cagraft.dev/cagraft/internal/cli"
)

func main() {
	os.Exit(cli.Execute(ctrl.SetupSignalHandler(), os.Args, clock.RealClock{}))
}
