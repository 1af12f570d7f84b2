package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// The rows of the table of a deploy's latency.
const (
	deployNew       = "Creating a configuration of 10 webhooks"
	deployConverted = "Creating a CRD with a conversion webhook"
	deployUnchanged = "Applying the configuration again"
	deployUnrelated = "Creating a CRD without one"
)

var (
	fillRows    = []string{deployNew, deployConverted, deployUnchanged, deployUnrelated}
	fillColumns = []string{"Without the guard", "With it, and 1 Service", "With 1,000 Services"}
)

// fill times dry runs of a deploy, which pass admission as that does, beside tables of two sizes.
func fill(ctx context.Context, r results, ours subject) {
	var labs []*lab
	for i, services := range []int{1, 1, 1000} {
		progress("%s", fillColumns[i])
		l, s := newLab(ctx), ours.with("--probe-networks=", "--trusted-namespaces="+namespace, "--guard="+strconv.FormatBool(i > 0))
		defer l.close()
		l.prepare()
		if i > 0 {
			check(l.InstallGuard(ctx))
		}
		var manifests []string
		for n := range services {
			name := fmt.Sprint("s", n)
			manifests = append(manifests, l.app.CAInjection(name, fmt.Sprintf("sources: [{inline: %q}]\ntargets: [{service: %s}]", testcert.NewCA(name).PEM(), name)))
		}
		l.deploy(append(manifests, tenWebhooks(l.app))...)
		l.start(s, 0)
		check(wait.PollUntilContextTimeout(ctx, time.Second, patience, false, func(ctx context.Context) (bool, error) {
			obj := &v1alpha1.CAInjection{}
			err := l.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "s0"}, obj)
			return conditions.IsReady(obj) && (i == 0 || conditions.IsTrue(obj, v1alpha1.GuardedCondition)), err
		}))
		l.awaitQuiet()
		labs = append(labs, l)
	}

	app := labs[0].app
	manifests := map[string]string{
		deployNew: tenWebhooks(app.Part(1)), deployConverted: app.WithService("s0").Target(target.CRD),
		deployUnchanged: tenWebhooks(app), deployUnrelated: app.CRD(""),
	}
	for row, manifest := range manifests {
		for range 41 {
			for i, l := range labs {
				u, began := must(ssautils.ReadObject(strings.NewReader(manifest))), time.Now()
				check(l.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner(kit.Deployer), client.ForceOwnership, client.DryRunAll))
				r.add(row, fillColumns[i], time.Since(began).Seconds()*1000)
				if t := must(target.BuiltIn.From(u)); i > 0 && len(t.Slots) > 0 && t.Slots[0].Value() == "" {
					check(errors.New("the guard has not filled a slot"))
				}
			}
		}
	}
}

func tenWebhooks(app kit.App) string {
	return app.WithService("s0").Webhooks(target.Validating, strings.Split("abcdefghij", "")...)
}
