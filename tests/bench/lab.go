package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

const (
	namespace = "bench"
	// quietFor is how long a subject must make no request to count as done.
	quietFor = 1500 * time.Millisecond

	// Both subjects are logged alike. Watches and Leases are no work on targets.
	auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, verbs: [watch]}
  - {level: None, resources: [{group: coordination.k8s.io}]}
  - {level: Metadata, userGroups: [system:serviceaccounts]}
`
)

// subject is a program under measurement.
type subject struct {
	name  string
	flags []string
}

func (s subject) with(flags ...string) subject {
	return subject{s.name, slices.Concat(s.flags, flags)}
}

// lab is a fresh cluster that counts the subjects' requests.
type lab struct {
	*kit.Cluster

	ctx      context.Context //nolint:containedctx // a lab lives as long as its stage
	app      kit.App
	dir      string
	auditLog string
	slots    *slotWatch
}

func newLab(ctx context.Context) *lab {
	l := &lab{ctx: ctx, app: kit.App{Namespace: namespace, Name: "bench"}, dir: must(os.MkdirTemp("", "cagraft-bench-"))}
	policy := filepath.Join(l.dir, "policy.yaml")
	l.auditLog = filepath.Join(l.dir, "audit.log")
	check(os.WriteFile(policy, []byte(auditPolicy), 0o600))
	l.Cluster = must(kit.StartCluster(ctx, "audit-policy-file="+policy, "audit-log-path="+l.auditLog))
	return l
}

// prepare is apart from newLab so that a failure in it still closes the lab.
func (l *lab) prepare(subjects ...subject) {
	check(apiextensionsv1.AddToScheme(l.Scheme()))
	check(errors.Join(l.Install(l.ctx), l.InstallCertManager(l.ctx)))
	if slices.ContainsFunc(subjects, func(s subject) bool { return s.name == "cagraft" && slices.Contains(s.flags, "--guard") }) {
		check(l.InstallGuard(l.ctx))
	} else {
		// config/default has no policy at all.
		must(l.Kubectl(l.ctx, "", "delete", "validatingadmissionpolicybinding", "cagraft-least-privilege"))
	}
	l.deploy(l.app.NamespaceManifest())
	must(l.Kubectl(l.ctx, "", "-n", namespace, "create", "serviceaccount", "cagraft"))
	must(l.Kubectl(l.ctx, "", "create", "clusterrolebinding", "peer", "--clusterrole=cluster-admin", "--serviceaccount="+namespace+":cagraft"))
	l.slots = watchSlots(l.ctx, l.Config, l.Scheme())
}

func (l *lab) close() {
	if l.slots != nil {
		l.slots.stop()
	}
	if err := errors.Join(l.Stop(), os.RemoveAll(l.dir)); err != nil {
		progress("cannot clean up: %v", err)
	}
}

func (l *lab) deploy(manifests ...string) {
	var group errgroup.Group
	group.SetLimit(4)
	for _, manifest := range manifests {
		group.Go(func() error { return l.Deploy(l.ctx, kit.Deployer, manifest) })
	}
	check(group.Wait())
}

// fleet is a number of targets, which are divided among so many CAInjections.
type fleet struct {
	targets, injections int
	// large makes each target a CRD of 195 kB. Otherwise half are small CRDs, and half webhook configurations.
	large bool
	// ownCAs gives each CAInjection a further CA of its own, so that the guard's table has a bundle for each.
	ownCAs bool
}

// deployTargets adds a fleet, whose targets are also annotated for cainjector.
func (l *lab) deployTargets(secret string, first int, f fleet) {
	var manifests []string
	perGroup := f.targets / f.injections
	for i := range f.targets {
		app, group := l.app.Part(first+i), fmt.Sprintf("%s-%d", secret, i/perGroup)
		manifest := app.Webhooks(target.Validating, "a")
		switch {
		case f.large:
			manifest = enlarge(app.Target(target.CRD))
		case i%2 == 1:
			manifest = app.Target(target.CRD)
		}
		manifest = strings.Replace(manifest, "labels: {", "labels: {group: "+group+", ", 1)
		manifests = append(manifests, kit.WithMetadata(manifest, "annotations: {"+target.InjectFromSecret+": "+namespace+"/"+secret+"}"))
		if i%perGroup == 0 {
			sources := "{secret: {name: " + secret + "}}"
			if f.ownCAs {
				sources += ", {inline: " + strconv.Quote(testcert.NewCA(group).PEM()) + "}"
			}
			manifests = append(manifests, l.app.CAInjection(group, "sources: ["+sources+"]\ntargets: [{labelSelector: {matchLabels: {group: "+group+"}}}]"))
		}
	}
	l.deploy(manifests...)
}

// start runs a subject, with that much round trip added.
func (l *lab) start(s subject, roundTrip time.Duration) *kit.Process {
	account := kit.Namespace
	if s.name != "cagraft" {
		account = namespace
	}
	config := must(l.ServiceAccount(l.ctx, account))
	if roundTrip > 0 {
		config.Host = "https://" + delayed(l.ctx, strings.Trim(strings.TrimPrefix(config.Host, "https://"), "/"), roundTrip/2)
	}
	kubeconfig := must(l.WriteKubeconfig(config))
	if s.name != "cagraft" {
		return must(l.StartCainjector(kubeconfig))
	}
	return must(l.StartCagraft(kit.Root("bin", "cagraft"), kubeconfig, kit.Namespace, append([]string{"--enable-leader-election=false"}, s.flags...)...))
}

// logged returns the length of the audit log.
func (l *lab) logged() int64 { return must(os.Stat(l.auditLog)).Size() }

// awaitQuiet returns the length of the audit log once it has stopped growing.
func (l *lab) awaitQuiet() int64 {
	size, since := int64(-1), time.Now()
	for deadline := since.Add(patience); time.Since(since) < quietFor; time.Sleep(50 * time.Millisecond) {
		check(l.ctx.Err())
		if time.Now().After(deadline) {
			check(errors.New("the subject never goes quiet"))
		}
		if now := l.logged(); now != size {
			size, since = now, time.Now()
		}
	}
	return size
}

// request is a kind of line in the audit log.
type request struct {
	Verb      string
	ObjectRef struct{ Resource, Subresource string }
}

// requests waits for quiet, and counts each kind of request that was logged from an offset on.
func (l *lab) requests(from int64) map[request]float64 {
	l.awaitQuiet()
	counts := map[request]float64{}
	for line := range bytes.Lines(must(os.ReadFile(l.auditLog))[from:]) {
		var r request
		check(json.Unmarshal(line, &r))
		counts[r]++
	}
	return counts
}

// count adds those requests up.
func (l *lab) count(from int64) (requests, writes float64) {
	for r, count := range l.requests(from) {
		requests += count
		if !slices.Contains([]string{"get", "list", "head"}, r.Verb) {
			writes += count
		}
	}
	return requests, writes
}

// peakMiB is the highest resident memory of a process so far.
func peakMiB(p *kit.Process) float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())))
	return must(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
}

// cpuSeconds is the processor time of a process so far.
func cpuSeconds(pid int) float64 {
	const ticksPerSecond = 100
	fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))))
	return (must(strconv.ParseFloat(fields[13], 64)) + must(strconv.ParseFloat(fields[14], 64))) / ticksPerSecond
}
