package main

import (
	"context"
	"fmt"

	"cagraft.dev/cagraft/internal/text"
)

// scaleCase is a row of the scale table.
type scaleCase struct {
	fleet
	injector string
}

const guarded = "cagraft with the guard"

// The peer's rows show how much of the growth is the API server's own.
var scaleCases = [][]scaleCase{
	{
		{fleet{targets: 500, injections: 1}, "cainjector"},
		{fleet{targets: 500, injections: 125, ownCAs: true}, guarded},
	},
	{
		{fleet{targets: 2000, injections: 1}, "cainjector"},
		{fleet{targets: 2000, injections: 1}, "cagraft"},
		{fleet{targets: 2000, injections: 500}, "cagraft"},
		{fleet{targets: 2000, injections: 1}, guarded},
		{fleet{targets: 2000, injections: 500}, guarded},
		{fleet{targets: 2000, injections: 500, ownCAs: true}, guarded},
	},
}

func (c scaleCase) String() string {
	if c.injector == "cainjector" {
		return fmt.Sprintf("%d targets, cainjector", c.targets)
	}
	injections := text.Count(c.injections, "CAInjection")
	if c.ownCAs {
		injections += " that each have a bundle of their own"
	}
	return fmt.Sprintf("%d targets in %s, %s", c.targets, injections, c.injector)
}

// scale runs one case at a time, since each API server with 2,000 targets is a load even while it is idle.
func scale(ctx context.Context, r results, peer, ours subject) {
	subjects := map[string]subject{"cainjector": peer, "cagraft": ours, guarded: ours.with("--guard")}
	for _, cases := range scaleCases {
		for _, c := range cases {
			injector := subjects[c.injector]
			// Only a trusted namespace may fill the InjectionTable.
			if c.ownCAs {
				injector = injector.with("--trusted-namespaces=" + namespace)
			}
			c.measure(ctx, r, injector)
			r.add(c.String(), "ratio", r[cell{c.String(), "time"}].median()/r[cell{cases[0].String(), "time"}].median())
		}
	}
}

func (c scaleCase) measure(ctx context.Context, r results, injector subject) {
	row := c.String()
	progress("%s", row)
	l := newLab(ctx)
	defer l.close()
	l.prepare(injector)
	l.deployTargets("many", 0, c.fleet)
	p, server := l.startWithCA(injector, 0, "many", c.targets), must(l.APIServerPID())
	for range 3 {
		cpu, serverCPU := cpuSeconds(p.PID()), cpuSeconds(server)
		r.add(row, "time", l.changeCA("many", c.targets))
		l.awaitQuiet()
		r.add(row, "cpu", cpuSeconds(p.PID())-cpu)
		r.add(row, "server", cpuSeconds(server)-serverCPU)
	}
	r.add(row, "memory", peakMiB(p))
	progress("%s s, %s MiB", r[cell{row, "time"}], r[cell{row, "memory"}])
}
