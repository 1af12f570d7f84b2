// Command bench measures cagraft beside cert-manager's cainjector, each as a
// process on an API server of its own. It reads /proc, and so needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

const allStages = "memory,speed,scale,tenants,guard,fill,keys,probes,migration,commands"

// profiled is what the stages profile and profile-peer run.
var profiled struct {
	fleet
	roundTrip time.Duration
}

func main() {
	stages := flag.String("stages", allStages, "the stages to run")
	write := flag.Bool("write", false, "put the results into the docs")
	flag.IntVar(&profiled.targets, "targets", targets, "the number of targets in a profile")
	flag.IntVar(&profiled.injections, "injections", 1, "the number of CAInjections in a profile")
	flag.BoolVar(&profiled.large, "large", false, "profile CRDs of 195 kB")
	flag.BoolVar(&profiled.ownCAs, "own-cas", false, "give each CAInjection in a profile a bundle of its own")
	flag.DurationVar(&profiled.roundTrip, "round-trip", 0, "the round trip to add in a profile")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, strings.Split(*stages, ","), *write, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "The benchmark failed:", err)
		os.Exit(1)
	}
}

// abort unwinds the benchmark, which has no use for a partial result.
type abort struct{ error }

func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s  %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

// run passes flags on to cagraft.
func run(ctx context.Context, stages []string, write bool, flags []string) (err error) {
	defer func() {
		if r := recover(); r != nil {
			a, ok := r.(abort)
			if !ok {
				panic(r)
			}
			err = a.error
		}
	}()

	ours, peer := subject{name: "cagraft", flags: flags}, subject{name: "cainjector"}
	r := results{}
	all := map[string]func(){
		"speed":        func() { speed(ctx, r, peer, ours) },
		"memory":       func() { memory(ctx, r, peer, ours) },
		"scale":        func() { scale(ctx, r, peer, ours) },
		"tenants":      func() { tenants(ctx, r, ours) },
		"guard":        func() { guard(ctx, r, peer, ours) },
		"fill":         func() { fill(ctx, r, ours) },
		"keys":         func() { keys(ctx, r, ours) },
		"probes":       func() { probes(ctx, r, ours) },
		"migration":    func() { migrate(ctx, r, ours) },
		"commands":     func() { commands(ctx, r, ours) },
		"profile":      func() { profile(ctx, ours, profiled.fleet, profiled.roundTrip) },
		"profile-peer": func() { profile(ctx, peer, profiled.fleet, profiled.roundTrip) },
	}
	if slices.ContainsFunc(stages, func(stage string) bool { return all[stage] == nil }) {
		return errors.New("the stages are " + strings.Join(slices.Sorted(maps.Keys(all)), ", "))
	}
	for _, stage := range stages {
		all[stage]()
	}
	if len(r) == 0 {
		return nil
	}

	tables := r.tables()
	for _, block := range slices.Sorted(maps.Keys(tables)) {
		fmt.Print(tables[block])
	}
	if write {
		r.publish(stages)
	}
	return nil
}
