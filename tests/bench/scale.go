package main

import (
	"context"
	"encoding/json"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/text"
)

// size is a row of the scale table. Without CAInjections it is the peer's,
// which shows how much of the growth is the API server's own.
type size struct{ targets, injections int }

var scaleSizes = []size{{2000, 0}, {2000, 1}, {2000, 500}}

func (s size) String() string {
	if s.injections == 0 {
		return fmt.Sprintf("%d targets, cainjector", s.targets)
	}
	return fmt.Sprintf("%d targets, %s", s.targets, text.Count(s.injections, "CAInjection"))
}

func scale(ctx context.Context, r results, peer, ours subject) {
	for _, size := range scaleSizes {
		if size.injections == 0 {
			size.measure(ctx, r, peer)
		} else {
			size.measure(ctx, r, ours)
		}
	}
}

func (s size) measure(ctx context.Context, r results, injector subject) {
	row := s.String()
	progress("%s", row)
	l := newLab(ctx)
	defer l.close()
	l.prepare()
	l.deployTargets("many", 0, s.targets, s.targets/max(s.injections, 1))
	p, server := l.startWithCA(injector, 0, "many", s.targets), must(l.APIServerPID())
	for range 3 {
		cpu, serverCPU := cpuSeconds(p.PID()), cpuSeconds(server)
		r.add(row, "time", l.changeCA("many", s.targets))
		l.awaitQuiet()
		r.add(row, "cpu", cpuSeconds(p.PID())-cpu)
		r.add(row, "server", cpuSeconds(server)-serverCPU)
	}
	r.add(row, "memory", peakMiB(p))
	if s.injections > 0 {
		var obj v1alpha1.CAInjection
		check(l.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "many-0"}, &obj))
		r.add(row, "status", float64(len(must(json.Marshal(obj.Status))))/1024)
	}
}
