package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/kubernetes"

	"cagraft.dev/cagraft/tests/kit"
)

const profileFor = 15 * time.Second

// profile shows where the time of a change to all targets goes. It prints the
// CPU time of each process, and saves a profile of the API server.
func profile(ctx context.Context, s subject) {
	l := newLab(ctx)
	defer l.close()
	l.prepare(s)
	l.deployTargets("many", 0, targets, targets)
	pids := map[string]int{s.name: l.startWithCA(s, 0, "many", targets).PID(), "kube-apiserver": must(l.APIServerPID()), "etcd": must(l.EtcdPID())}

	saved := make(chan error, 1)
	path := kit.Root("bin", "kube-apiserver-"+s.name+".pprof")
	go func() {
		data, err := kubernetes.NewForConfigOrDie(l.Config).RESTClient().Get().AbsPath("/debug/pprof/profile").
			Param("seconds", strconv.Itoa(int(profileFor.Seconds()))).DoRaw(ctx)
		saved <- cmp.Or(err, os.WriteFile(path, data, 0o600))
	}()

	spent := map[string]float64{}
	const changes = 3
	for name, pid := range pids {
		spent[name] = -cpuSeconds(pid)
	}
	var seconds samples
	for range changes {
		seconds.values = append(seconds.values, l.changeCA("many", targets))
		l.awaitQuiet()
	}
	fmt.Printf("%s: %s s for each change. CPU seconds:", s.name, seconds)
	for _, name := range slices.Sorted(maps.Keys(pids)) {
		fmt.Printf(" %s %.2f", name, (spent[name]+cpuSeconds(pids[name]))/changes)
	}
	check(<-saved)
	fmt.Println("\nThe API server's profile is in", path)
}
