package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

const probedTargets = 2000

// probeCase is a row of the table of probes.
type probeCase struct {
	name     string
	services int
	flags    []string
}

var probeCases = []probeCase{
	{"Probes off", 1, []string{"--probe-networks="}},
	{"One Service", 1, nil},
	{"500 Services", 500, nil},
}

// probes changes a source but not its CA, so that no write of a target hides their cost.
func probes(ctx context.Context, r results, ours subject) {
	for _, c := range probeCases {
		progress("%s", c.name)
		c.measure(ctx, r, ours.with(c.flags...))
	}
}

func (c probeCase) measure(ctx context.Context, r results, ours subject) {
	l, ca := newLab(ctx), testcert.NewCA("probed")
	defer l.close()
	l.prepare()
	var manifests, names []string
	for i := range c.services {
		names = append(names, fmt.Sprintf("s%d.%s.svc", i, namespace))
		manifests = append(manifests, strings.Replace(l.app.Service(), "widget-webhook", fmt.Sprint("s", i), 1))
	}
	webhook := kit.StartWebhook(ca.Issue(names...).TLS())
	defer webhook.Close()
	for i := range probedTargets {
		app := l.app.Part(i).WithBundle(ca.PEM())
		app.Port = webhook.Port
		manifests = append(manifests, strings.Replace(app.Webhooks(target.Validating, "a"), "widget-webhook", fmt.Sprint("s", i%c.services), 1))
	}
	l.deploy(append(manifests, l.app.Secret("ca", ca.PEM()),
		l.app.CAInjection("all", "sources: [{secret: {name: ca}}]\ntargets: [{labelSelector: {matchLabels: {app: bench}}}]"))...)

	p := l.start(ours, 0)
	check(wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, false, func(ctx context.Context) (bool, error) {
		obj := &v1alpha1.CAInjection{}
		err := l.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "all"}, obj)
		return conditions.IsReady(obj) && (c.flags != nil || conditions.IsTrue(obj, v1alpha1.VerifiedCondition)), err
	}))
	for i := range 5 {
		from, handshakes, cpu := l.awaitQuiet(), webhook.Handshakes.Load(), cpuSeconds(p.PID())
		l.deploy(l.app.Secret("ca", fmt.Sprintln("#", i)+ca.PEM()))
		requests, _ := l.count(from)
		r.add(c.name, "handshakes", float64(webhook.Handshakes.Load()-handshakes))
		r.add(c.name, "requests", requests)
		r.add(c.name, "cpu", cpuSeconds(p.PID())-cpu)
	}
	r.add(c.name, "memory", peakMiB(p))
}
