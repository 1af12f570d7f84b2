package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"

	"cagraft.dev/cagraft/tests/kit"
)

// profile shows where the time of a change to a fleet goes. It prints the CPU time
// of each process, and saves the profiles of the API server and of cagraft.
func profile(ctx context.Context, s subject, f fleet, roundTrip time.Duration) {
	l := newLab(ctx)
	defer l.close()
	l.prepare(s)
	l.deployTargets("many", 0, f)
	pprof := must(kit.FreeAddress(ctx))
	p := l.startWithCA(s.with("--pprof-addr="+pprof), roundTrip, "many", f.targets)
	pids := map[string]int{s.name: p.PID(), "kube-apiserver": must(l.APIServerPID()), "etcd": must(l.EtcdPID())}

	const profileFor = 10 * time.Second
	var profiles errgroup.Group
	profiles.Go(func() error {
		data, err := kubernetes.NewForConfigOrDie(l.Config).RESTClient().Get().AbsPath("/debug/pprof/profile").
			Param("seconds", fmt.Sprint(profileFor.Seconds())).DoRaw(ctx)
		return cmp.Or(err, os.WriteFile(kit.Root("bin", "kube-apiserver-"+s.name+".pprof"), data, 0o600))
	})
	save := func(name, file string) error {
		data, err := kit.Fetch(ctx, "http://"+pprof+"/debug/pprof/"+name)
		return cmp.Or(err, os.WriteFile(kit.Root("bin", file), []byte(data), 0o600))
	}
	if s.name == "cagraft" {
		profiles.Go(func() error {
			return errors.Join(save(fmt.Sprint("profile?seconds=", profileFor.Seconds()), "cagraft-cpu.pprof"), save("heap", "cagraft-heap.pprof"))
		})
	}

	spent := map[string]float64{}
	for name, pid := range pids {
		spent[name] = -cpuSeconds(pid)
	}
	var seconds samples
	from := l.logged()
	for began := time.Now(); time.Since(began) < profileFor; l.awaitQuiet() {
		seconds.values = append(seconds.values, l.changeCA("many", f.targets))
	}
	fmt.Printf("%s: %s s for each change, and %.0f MiB. CPU seconds:", s.name, seconds, peakMiB(p))
	for _, name := range slices.Sorted(maps.Keys(pids)) {
		fmt.Printf(" %s %.2f", name, (spent[name]+cpuSeconds(pids[name]))/float64(len(seconds.values)))
	}
	fmt.Println("\nRequests:")
	for r, count := range l.requests(from) {
		fmt.Printf("%8.1f %s %s\n", count/float64(len(seconds.values)), r.Verb, path.Join(r.ObjectRef.Resource, r.ObjectRef.Subresource))
	}
	check(profiles.Wait())
	fmt.Println("The profiles are in", kit.Root("bin", "*.pprof"))
}
