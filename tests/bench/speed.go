package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

const (
	targets   = 200
	rounds    = 15
	roundTrip = 25 * time.Millisecond
)

var usual = fleet{targets: targets, injections: 1}

// lane is a subject that runs on a lab of its own.
type lane struct {
	*lab
	subject

	process *kit.Process
	metrics string
	targets int
}

// sideBySide starts each subject on a fresh lab, and calls measure with all of
// them. Taking turns there keeps a drift in the machine's speed out of the ratios.
func sideBySide(ctx context.Context, subjects []subject, f fleet, roundTrip time.Duration, measure func([]lane)) {
	var lanes []lane
	for _, s := range subjects {
		l := newLab(ctx)
		defer l.close()
		l.prepare(s)
		l.deployTargets("many", 0, f)
		metrics := must(kit.FreeAddress(ctx))
		p := l.startWithCA(s.with("--metrics-addr="+metrics), roundTrip, "many", f.targets)
		lanes = append(lanes, lane{l, s, p, metrics, f.targets})
	}
	measure(lanes)
}

func speed(ctx context.Context, r results, peer, ours subject) {
	progress(allTargets)
	sideBySide(ctx, []subject{peer, ours}, usual, 0, func(lanes []lane) {
		changeAll(r, allTargets, requestsPerTarget, lanes, rounds)
		changeOne(r, lanes)
		for _, l := range lanes {
			l.restart(r)
			l.idle(r)
		}
	})
	progress(allTargetsByPatch)
	sideBySide(ctx, []subject{peer, ours.with("--server-side-apply=false")}, usual, 0, func(lanes []lane) {
		changeAll(r, allTargetsByPatch, "", lanes, rounds)
	})
	progress(allTargetsFarAway)
	sideBySide(ctx, []subject{peer, ours}, usual, roundTrip, func(lanes []lane) {
		changeAll(r, allTargetsFarAway, "", lanes, 3) // each takes long, and they differ little
	})
}

// changeAll counts the requests too, if they have a row.
func changeAll(r results, row, requestsRow string, lanes []lane, rounds int) {
	for range rounds {
		for _, l := range lanes {
			from := l.logged()
			r.add(row, l.name, l.changeCA("many", l.targets))
			if requests, _ := l.count(from); requestsRow != "" {
				r.add(requestsRow, l.name, requests/float64(l.targets))
			}
		}
	}
	for _, l := range lanes {
		progress("%s: %s", l.name, r[cell{row, l.name}])
		if l.name == "cagraft" {
			r.note(row, kit.ClaimWindow(must(kit.Fetch(l.ctx, "http://"+l.metrics+"/metrics"))))
		}
	}
}

func changeOne(r results, lanes []lane) {
	progress(oneTarget)
	for _, l := range lanes {
		l.changeCA("one", 1, func() { l.deployTargets("one", targets, fleet{targets: 1, injections: 1}) })
		l.awaitQuiet()
	}
	for range 15 {
		for _, l := range lanes {
			r.add(oneTarget, l.name, 1000*l.changeCA("one", 1))
			time.Sleep(250 * time.Millisecond) // for the status
		}
	}
}

func (l *lane) restart(r results) {
	progress("%s: %s", l.name, restartWrites)
	for range 3 {
		from := l.awaitQuiet()
		check(l.process.Stop())
		l.process = l.start(l.subject, 0)
		time.Sleep(quietFor)
		requests, writes := l.count(from)
		if requests < 7 {
			check(fmt.Errorf("%s did not start: %s", l.name, l.process.Log()))
		}
		r.add(restartWrites, l.name, writes)
	}
}

func (l *lane) idle(r results) {
	from, unrelated := l.awaitQuiet(), kit.App{Namespace: namespace, Name: "unrelated"}
	for i := range 20 {
		l.deploy(unrelated.Secret("unrelated", strconv.Itoa(i)), unrelated.Webhooks(target.Validating, fmt.Sprint("hook", i)))
	}
	time.Sleep(3 * time.Second)
	_, writes := l.count(from)
	r.add(idleWrites, l.name, writes)
}
