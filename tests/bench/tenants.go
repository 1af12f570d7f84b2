package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// tenant is a namespace that may write no slot.
var tenant = kit.App{Namespace: "tenant"}

// neighbourhood is a row of the tenants' table: what the tenant makes, beside
// a neighbour with one CAInjection.
type neighbourhood struct {
	name    string
	targets int
	load    func(l *lab) []string
	// keepsChanging has the tenant change one spec during each change of the CA.
	keepsChanging bool
	// notifications answers at --events-addr, if it is set.
	notifications http.HandlerFunc
}

var neighbourhoods = []neighbourhood{
	{name: "Nothing", targets: 40},
	{name: "100 that name the neighbour's targets, and are denied", targets: 40, load: denied(100, 40)},
	{name: "200 of those", targets: 40, load: denied(200, 40)},
	{name: "Nothing, beside 160 targets", targets: 160},
	{name: "400 that each name 40 of those 160", targets: 160, load: denied(400, 160)},
	{name: "20 with 63 long wildcards and one name", targets: 40, load: wildcards(20, 63, 120)},
	{name: "150 with 64 long wildcards", targets: 40, load: wildcards(150, 64, 1)},
	{name: "20 with 64 wildcards of 230 stars, beside 300 plain CRDs; one changes all the time", targets: 40, load: stars, keepsChanging: true},
	{name: "20 that name 4,096 missing webhooks of the neighbour's; one changes all the time", targets: 40, load: missingWebhooks, keepsChanging: true},
	{name: "150 with 1.4 MB of inline text", targets: 40, load: inline},
	{name: "32 that list a 1 MB Secret 16 times", targets: 40, load: oversized},
	{name: "Those 32, and 150 with 120 stars in each wildcard", targets: 40, load: func(l *lab) []string {
		return slices.Concat(oversized(l), wildcards(150, 64, 120)(l))
	}},
	{name: "400 on one valid source of 241 KiB", targets: 40, load: large},
	{name: "The same, while `--events-addr` answers 503", targets: 40, load: large, notifications: func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}},
	{name: "The same, while it hangs", targets: 40, load: large, notifications: func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not see the client go
		<-r.Context().Done()
	}},
}

func injections(prefix string, count int, sources string, entries func(i int) []string) []string {
	var manifests []string
	for i := range count {
		manifests = append(manifests, tenant.CAInjection(fmt.Sprint(prefix, "-", i),
			"sources: ["+sources+"]\ntargets: ["+strings.Join(entries(i), ", ")+"]"))
	}
	return manifests
}

const smallSource = "{secret: {name: ca}}"

func (l *lab) byName(i int) string {
	return "{name: " + l.app.Part(i).Ref([]*target.Kind{target.Validating, target.CRD}[i%2]).Name + "}"
}

func denied(count, targets int) func(*lab) []string {
	return func(l *lab) []string {
		return injections("denied", count, smallSource, func(i int) (entries []string) {
			for j := range 40 {
				entries = append(entries, l.byName((40*i+j)%targets))
			}
			return entries
		})
	}
}

// wildcards are as long as a name may be, and all differ. A name fills the 64 entries up.
func wildcards(count, each, stars int) func(*lab) []string {
	return func(l *lab) []string {
		return injections("wildcards", count, smallSource, func(i int) (entries []string) {
			for j := range each {
				pattern := fmt.Sprintf("%s%d-%d", strings.Repeat("*e", stars), i, j)
				entries = append(entries, fmt.Sprintf("{name: %q}", pattern+strings.Repeat("x", 253-len(pattern))))
			}
			return append(entries, l.byName(i%40))[:64]
		})
	}
}

// stars get as far into a match as any can, against targets that the access rule does not hide.
func stars(l *lab) []string {
	var crds []string
	for i := range 300 {
		crds = append(crds, kit.App{Name: "plain-eeeeeeeeeeeeeeeeeeee"}.Part(i).CRD(""))
	}
	l.deploy(crds...)
	return injections("changing", 20, smallSource, func(int) (entries []string) {
		for j := range 64 {
			entries = append(entries, fmt.Sprintf(`{name: "%s*z%d*"}`, strings.Repeat("************e", 19), j))
		}
		return entries
	})
}

func missingWebhooks(l *lab) []string {
	return injections("changing", 20, smallSource, func(int) (entries []string) {
		for i := range 64 {
			var names []string
			for j := range 64 {
				names = append(names, kit.Hook(fmt.Sprint("missing-", i, "-", j)))
			}
			entries = append(entries, fmt.Sprintf("{name: %s, webhooks: [%s]}", l.app.Part(0).Name, strings.Join(names, ", ")))
		}
		return entries
	})
}

// keepChanging changes a spec as fast as the API server takes it, until stop is called.
func (l *lab) keepChanging() (stop func()) {
	ctx, cancel := context.WithCancel(l.ctx)
	var group errgroup.Group
	group.Go(func() error {
		obj := &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: tenant.Namespace, Name: "changing-0"}}
		for i := 1; ctx.Err() == nil; i++ {
			if err := l.Patch(l.ctx, obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"interval": "%dh"}}`, i))); err != nil {
				return err
			}
		}
		return nil
	})
	return func() {
		cancel()
		check(group.Wait())
	}
}

func inline(*lab) []string {
	source := "{inline: " + strings.Repeat("x", 240_000) + "}"
	return injections("inline", 150, strings.Repeat(source+", ", 5)+source, ownService)
}

func ownService(int) []string { return []string{"{service: none}"} }

func oversized(l *lab) []string {
	l.deploy(tenant.Secret("oversized", strings.Repeat("x", 1_000_000)))
	return injections("oversized", 32, strings.Repeat("{secret: {name: oversized}}, ", 15)+"{secret: {name: oversized}}", ownService)
}

func large(l *lab) []string {
	var pem strings.Builder
	for pem.Len() < 241<<10 {
		pem.WriteString(testcert.NewCA("one of many").PEM())
	}
	l.deploy(tenant.Secret("large", pem.String()))
	return injections("large", 400, "{secret: {name: large}}", ownService)
}

func tenants(ctx context.Context, r results, ours subject) {
	for _, n := range neighbourhoods {
		progress("The tenant makes: %s", n.name)
		n.measure(ctx, r, ours)
	}
}

func (n neighbourhood) measure(ctx context.Context, r results, ours subject) {
	if n.notifications != nil {
		endpoint := httptest.NewServer(n.notifications)
		defer endpoint.Close()
		ours = ours.with("--events-addr=" + endpoint.URL)
	}
	l := newLab(ctx)
	defer l.close()
	l.prepare()
	l.deploy(tenant.NamespaceManifest())
	l.deploy(tenant.Secret("ca", testcert.NewCA("tenant").PEM()))
	l.deployTargets("many", 0, fleet{targets: n.targets, injections: 1})
	p := l.startWithCA(ours, 0, "many", n.targets)
	if n.load != nil {
		l.deploy(n.load(l)...)
	}
	r.add(n.name, "busy", l.changeCA("many", n.targets))
	l.awaitTenant()

	for range 5 {
		cpu, began, old := cpuSeconds(p.PID()), time.Now(), l.digest()
		stop := func() {}
		if n.keepsChanging {
			stop = l.keepChanging()
		}
		r.add(n.name, "time", l.changeCA("many", n.targets))
		l.awaitEvent(old)
		r.add(n.name, "event", time.Since(began).Seconds())
		stop()
		l.awaitQuiet()
		r.add(n.name, "cpu", cpuSeconds(p.PID())-cpu)
	}

	peak := peakMiB(p)
	p.Kill()
	p = l.startWithCA(ours, 0, "many", n.targets)
	r.add(n.name, "memory", max(peak, peakMiB(p)))
}

func (l *lab) poll(done func() bool) {
	check(wait.PollUntilContextTimeout(l.ctx, 20*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done(), nil }))
}

// awaitTenant waits until each of the tenant's CAInjections has been served, so
// that no row is cheap for having been ignored.
func (l *lab) awaitTenant() {
	l.poll(func() bool {
		l.awaitQuiet()
		var list v1alpha1.CAInjectionList
		check(l.List(l.ctx, &list, client.InNamespace(tenant.Namespace)))
		return !slices.ContainsFunc(list.Items, func(obj v1alpha1.CAInjection) bool { return obj.Status.ObservedGeneration != obj.Generation })
	})
}

// digest is that of the neighbour's bundle, by its status.
func (l *lab) digest() string {
	var obj v1alpha1.CAInjection
	check(l.Get(l.ctx, client.ObjectKey{Namespace: namespace, Name: "many-0"}, &obj))
	return obj.Status.Bundle.Digest
}

// awaitEvent waits until the neighbour's status and an event have another digest.
func (l *lab) awaitEvent(old string) {
	l.poll(func() bool {
		var list corev1.EventList
		check(l.List(l.ctx, &list, client.InNamespace(namespace)))
		digest := l.digest()
		return digest != old && slices.ContainsFunc(list.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, digest) })
	})
}
