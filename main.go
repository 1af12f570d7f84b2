// Command cagraft injects CA bundles without blocking upgrades.
package main

import (
	"net"
	"os"

	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"

	"cagraft.dev/cagraft/internal/cli"
)

func main() {
	os.Exit(cli.Execute(ctrl.SetupSignalHandler(), os.Args, cli.Environment{Clock: clock.RealClock{}, Dial: new(net.Dialer).DialContext}))
}
