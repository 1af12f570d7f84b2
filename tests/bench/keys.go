package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// keyCounts are the numbers of namespaces that have a ConfigMap as a target.
var keyCounts = []int{250, 1000}

func keyRow(count int) string { return fmt.Sprint(count) }

// keys times a new CA for one ConfigMap in each of many namespaces.
func keys(ctx context.Context, r results, ours subject) {
	for _, count := range keyCounts {
		progress("%d namespaces", count)
		rotateKeys(ctx, r, ours.with("--configmap-targets", "--trusted-namespaces="+namespace), count)
	}
}

func rotateKeys(ctx context.Context, r results, ours subject, count int) {
	l := newLab(ctx)
	defer l.close()
	l.prepare()
	must(l.Kubectl(ctx, "", "create", "clusterrole", "keys", "--verb=patch", "--resource=configmaps"))
	must(l.Kubectl(ctx, "", "create", "clusterrolebinding", "keys", "--clusterrole=keys", "--serviceaccount="+kit.Namespace+":cagraft"))
	var manifests []string
	for i := range count {
		app := kit.App{Namespace: fmt.Sprint("team-", i), Name: "bench"}
		manifests = append(manifests, kit.Docs(app.NamespaceManifest(), app.KeyTarget(target.ConfigMap, "trust")))
	}
	l.deploy(append(manifests, l.app.CAInjection("all", "sources: [{secret: {name: ca}}]\ntargets: [{kind: ConfigMap, namespace: '*', name: trust}]"))...)
	p := l.start(ours, 0)

	for round := range 4 {
		ca, from, began := testcert.NewCA("keys").PEM(), l.awaitQuiet(), time.Now()
		watch := must(l.Watch(ctx, &corev1.ConfigMapList{}, client.HasLabels{v1alpha1.InjectKeyLabel}))
		l.deploy(l.app.Secret("ca", ca))
		done := sets.New[string]()
		for event := range watch.ResultChan() {
			if configMap, ok := event.Object.(*corev1.ConfigMap); ok && strings.Contains(configMap.Data["ca.crt"], ca) && done.Insert(configMap.Namespace).Len() == count {
				break
			}
		}
		watch.Stop()
		if len(done) < count {
			check(errors.New("the watch of the ConfigMaps has ended"))
		}
		took := time.Since(began)
		requests, _ := l.count(from)
		if round > 0 { // the first is no rotation
			r.add(keyRow(count), "time", took.Seconds())
			r.add(keyRow(count), "requests", requests/float64(count))
		}
	}
	r.add(keyRow(count), "memory", peakMiB(p))
}
