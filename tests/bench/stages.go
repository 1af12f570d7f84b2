package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

const (
	targets   = 200
	rounds    = 5
	roundTrip = 25 * time.Millisecond
)

// deployTargets adds CRDs and webhook configurations in equal numbers, which
// are annotated for cainjector. Each perGroup of them get a CAInjection.
func (l *lab) deployTargets(secret string, first, count, perGroup int) {
	var manifests []string
	for i := first; i < first+count; i++ {
		app, group := l.app.Part(i), fmt.Sprintf("%s-%d", secret, (i-first)/perGroup)
		manifest := app.Webhooks(target.Validating, "a")
		if i%2 == 1 {
			manifest = app.Target(target.CRD)
		}
		manifest = strings.Replace(manifest, "labels: {", "labels: {group: "+group+", ", 1)
		manifests = append(manifests, kit.WithMetadata(manifest, "annotations: {"+target.InjectFromSecret+": "+namespace+"/"+secret+"}"))
		if (i-first)%perGroup == 0 {
			manifests = append(manifests, l.app.CAInjection(group,
				"sources: [{secret: {name: "+secret+"}}]\ntargets: [{labelSelector: {matchLabels: {group: "+group+"}}}]"))
		}
	}
	l.deploy(manifests...)
}

func speed(ctx context.Context, s subject, r results) {
	l := newLab(ctx)
	defer l.close()
	l.prepare()
	l.deployTargets("many", 0, targets, targets)
	l.deployTargets("one", targets, 1, 1)

	changes := func(row string, s subject, roundTrip time.Duration) {
		progress("%s: %s", s.name, row)
		metricsAddress := must(kit.FreeAddress(ctx))
		p := l.startWithCA(s.with("--metrics-addr="+metricsAddress), roundTrip, "many", targets)
		defer p.Kill()
		n := rounds
		if roundTrip > 0 {
			n = 3 // each takes long, and they differ little
		}
		for range n {
			from := l.awaitQuiet()
			r.add(row, s.name, l.changeCA("many", targets))
			if row == allTargets {
				requests, _ := l.count(from)
				r.add(requestsPerTarget, s.name, requests/targets)
			}
		}
		l.awaitQuiet()
		progress("%s: %s", s.name, r[cell{row, s.name}])
		if s.name == "cagraft" {
			r.note(row, kit.ClaimWindow(must(kit.Fetch(ctx, "http://"+metricsAddress+"/metrics"))))
		}
	}
	changes(allTargets, s, 0)
	// The peer runs again too, so that both have bundles of the same size.
	changes(allTargetsByPatch, s.with("--server-side-apply=false"), 0)
	changes(allTargetsFarAway, s, roundTrip)

	progress("%s: %s", s.name, oneTarget)
	p := l.startWithCA(s, 0, "one", 1)
	for range 3 * rounds {
		r.add(oneTarget, s.name, 1000*l.changeCA("one", 1))
		time.Sleep(250 * time.Millisecond) // for the status
	}

	progress("%s: %s", s.name, restartWrites)
	for range 3 {
		from := l.awaitQuiet()
		check(p.Stop())
		p = l.start(s, 0)
		time.Sleep(quietFor)
		requests, writes := l.count(from)
		if requests < 7 {
			check(fmt.Errorf("%s did not start: %s", s.name, p.Log()))
		}
		r.add(restartWrites, s.name, writes)
	}

	from, unrelated := l.awaitQuiet(), kit.App{Namespace: namespace, Name: "unrelated"}
	for i := range 20 {
		l.deploy(unrelated.Secret("unrelated", strconv.Itoa(i)), unrelated.Webhooks(target.Validating, fmt.Sprint("hook", i)))
	}
	time.Sleep(3 * time.Second)
	_, writes := l.count(from)
	r.add(idleWrites, s.name, writes)
}

func memory(ctx context.Context, r results, subjects ...subject) {
	l := newLab(ctx)
	defer l.close()
	l.prepare()
	l.deployTargets("one", 0, 1, 1)
	measure := func(row string) {
		for _, s := range subjects {
			progress("%s: %s", s.name, row)
			for range 3 {
				p := l.startWithCA(s, 0, "one", 1)
				time.Sleep(quietFor)
				r.add(row, s.name, peakMiB(p))
				p.Kill()
			}
			progress("%s: %s", s.name, r[cell{row, s.name}])
		}
	}
	measure(emptyMemory)

	progress("creating 200 large CRDs and 2,000 Secrets")
	var properties strings.Builder
	for i := 0; properties.Len() < 195_000/2; i++ { // in each of two versions
		fmt.Fprintf(&properties, `"field%d":{"type":"string","description":%q},`, i, strings.Repeat("What this field is for. ", 8))
	}
	var manifests []string
	for i := range 200 {
		crd := kit.App{Name: "large"}.Part(i).CRD("")
		manifests = append(manifests, strings.ReplaceAll(crd, "x-kubernetes-preserve-unknown-fields: true", "properties: {"+properties.String()+"}"))
	}
	for i := range 2000 {
		manifests = append(manifests, l.app.Secret(fmt.Sprint("unrelated-", i), strings.Repeat("x", 4096)))
	}
	l.deploy(manifests...)
	measure(crowdedMemory)
}

func scale(ctx context.Context, s subject, r results) {
	for _, size := range scaleSizes {
		func() {
			progress("%s: %s", s.name, size)
			l := newLab(ctx)
			defer l.close()
			l.prepare()
			l.deployTargets("many", 0, size.targets, size.targets/size.injections)
			p := l.startWithCA(s, 0, "many", size.targets)
			for range 3 {
				cpu := cpuSeconds(p.PID())
				r.add(size.String(), "time", l.changeCA("many", size.targets))
				l.awaitQuiet()
				r.add(size.String(), "cpu", cpuSeconds(p.PID())-cpu)
			}
			r.add(size.String(), "memory", peakMiB(p))
			var obj v1alpha1.CAInjection
			check(l.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "many-0"}, &obj))
			r.add(size.String(), "status", float64(len(must(json.Marshal(obj.Status))))/1024)
		}()
	}
}
