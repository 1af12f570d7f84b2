package main

import (
	"context"
	"encoding/json"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// scale measures a change of CA at each of the sizes.
func scale(ctx context.Context, s subject, r results) {
	for _, size := range scaleSizes {
		func() {
			progress("%s: %s", s.name, size)
			l := newLab(ctx)
			defer l.close()
			l.prepare()
			l.deployTargets("many", 0, size.targets, size.targets/size.injections)
			p := l.startWithCA(s, 0, "many", size.targets)
			server := must(l.APIServerPID())
			for range 3 {
				cpu, serverCPU := cpuSeconds(p.PID()), cpuSeconds(server)
				r.add(size.String(), "time", l.changeCA("many", size.targets))
				l.awaitQuiet()
				r.add(size.String(), "cpu", cpuSeconds(p.PID())-cpu)
				r.add(size.String(), "server", cpuSeconds(server)-serverCPU)
			}
			r.add(size.String(), "memory", peakMiB(p))
			var obj v1alpha1.CAInjection
			check(l.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "many-0"}, &obj))
			r.add(size.String(), "status", float64(len(must(json.Marshal(obj.Status))))/1024)
		}()
	}
}
