package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// The rows of the comparison with the guard.
const (
	guardRequests  = "Requests for each of 200 targets"
	guardAll       = "Until 200 targets hold a new CA (s)"
	guardFarAway   = "The same, with 25 ms of added round trip (s)"
	guardLarge     = "Until 40 CRDs of 195 kB hold it (s)"
	applyGuarded   = "A deployer's apply to an injected CRD of 195 kB (ms)"
	applyRestored  = "The same, with a dummy CA in the manifest (ms)"
	applyUnrelated = "Its apply to an unrelated CRD of that size (ms)"
)

var guardRows = []string{guardRequests, guardAll, guardFarAway, guardLarge, applyGuarded, applyRestored, applyUnrelated}

// guard measures cagraft under the guard's policies, beside the peer on a cluster without them.
func guard(ctx context.Context, r results, peer, ours subject) {
	subjects := []subject{peer, ours.with("--guard")}
	progress(guardAll)
	sideBySide(ctx, subjects, usual, 0, func(lanes []lane) {
		changeAll(r, guardAll, guardRequests, lanes, rounds)
		timeApplies(r, lanes)
	})
	progress(guardFarAway)
	sideBySide(ctx, subjects, usual, roundTrip, func(lanes []lane) { changeAll(r, guardFarAway, "", lanes, 3) })
	progress(guardLarge)
	sideBySide(ctx, subjects, fleet{targets: 40, injections: 1, large: true}, 0, func(lanes []lane) { changeAll(r, guardLarge, "", lanes, 5) })
}

// timeApplies times dry runs, which pass admission as an apply does, and cause no further work.
func timeApplies(r results, lanes []lane) {
	app := kit.App{Namespace: namespace, Name: "bench"}.Part(targets)
	injected := func(app kit.App) string {
		manifest := strings.Replace(enlarge(app.Target(target.CRD)), "labels: {", "labels: {group: many-0, ", 1)
		return kit.WithMetadata(manifest, "annotations: {"+target.InjectFromSecret+": "+namespace+"/many}")
	}
	unrelated := enlarge(kit.App{Name: "unrelated"}.CRD(""))
	for _, l := range lanes {
		l.changeCA("many", targets+1, func() { l.deploy(injected(app), unrelated) })
		l.awaitQuiet()
	}
	manifests := map[string]string{
		applyGuarded: injected(app), applyRestored: injected(app.WithBundle(testcert.NewCA("dummy").PEM())), applyUnrelated: unrelated,
	}
	for row, manifest := range manifests {
		for i := range 21 {
			for _, l := range lanes {
				u := must(ssautils.ReadObject(strings.NewReader(manifest)))
				u.SetLabels(labels.Merge(u.GetLabels(), labels.Set{"release": fmt.Sprint(i)}))
				began := time.Now()
				check(l.Apply(l.ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner(kit.Deployer), client.ForceOwnership, client.DryRunAll))
				r.add(row, l.name, time.Since(began).Seconds()*1000)
			}
		}
	}
}
