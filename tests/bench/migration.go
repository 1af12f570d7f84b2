package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// migrationCounts are the numbers of stored objects.
var migrationCounts = []int{1000, 10000}

const controllerManager = "kube-controller-manager"

func migrationRow(count int, migrator string) string {
	return fmt.Sprintf("%d objects, %s", count, migrator)
}

// migrate has cagraft and Kubernetes' own migration take turns on the same objects, each to the next version.
func migrate(ctx context.Context, r results, ours subject) {
	for _, count := range migrationCounts {
		progress("%d stored objects", count)
		migrateObjects(ctx, r, ours, count)
	}
}

func migrateObjects(ctx context.Context, r results, ours subject, count int) {
	l := newLab(ctx)
	defer l.close()
	l.prepare()
	l.slots.stop() // no bundle is watched for
	versions, crd := []string{"v3", "v4", "v2"}, l.app.Ref(target.CRD).Name
	l.deploy(l.app.Release(false, versions...), kit.MigrationRole(l.app.Group()))
	must(l.Kubectl(ctx, "", "wait", "--for=condition=Established", "crd/"+crd))
	widgets := make([]string, count)
	for i := range widgets {
		widgets[i] = strings.NewReplacer("/v1", "/v2", "{colour: green}", "{paint: {colour: "+strings.Repeat("green", 200)+"}}").Replace(l.app.Widget(fmt.Sprint("w", i)))
	}
	l.deploy(widgets...)

	// Each starts its program, and returns it with the time at which its migration began.
	migrators := map[string]func() (*kit.Process, time.Time){
		ours.name: func() (*kit.Process, time.Time) {
			return l.start(ours.with("--migrate-storage="+l.app.Group(), "--migrate-storage-after=0s"), 0), time.Now()
		},
		controllerManager: func() (*kit.Process, time.Time) { return l.startStorageVersionMigration() },
	}
	for range 3 {
		for _, name := range []string{controllerManager, ours.name} {
			versions = slices.Concat(versions[1:], versions[:1])
			l.deploy(l.app.Release(false, versions...))
			time.Sleep(3 * quietFor) // for the API server to fill its cache in the new version

			from := l.logged()
			process, began := migrators[name]()
			check(wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
				stored, err := l.StoredVersions(ctx, crd)
				return len(stored) == 1, err
			}))
			took, row := time.Since(began).Seconds(), migrationRow(count, name)
			r.add(row, "memory", peakMiB(process))
			process.Kill()
			requests, _ := l.count(from)
			r.add(row, "time", took)
			r.add(row, "rate", requests/took)
			if stored := must(l.VersionsInEtcd(ctx, crd)); stored[versions[len(versions)-1]] != count {
				check(fmt.Errorf("after %s, etcd has %v", name, stored))
			}
		}
	}
}

// startStorageVersionMigration keeps the controller's own waits out of the time. It lets the caches fill first,
// and then writes one object, without which the controller would wait up to a minute for its cache to prove current.
func (l *lab) startStorageVersionMigration() (*kit.Process, time.Time) {
	kubeconfig := must(l.WriteKubeconfig(must(l.ServiceAccount(l.ctx, namespace))))
	process := must(l.Start(kit.Root("bin", controllerManager), nil, "--kubeconfig="+kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--controllers=garbage-collector-controller,storage-version-migrator-controller"))
	time.Sleep(8 * time.Second)
	name := fmt.Sprint("pid-", process.PID())
	l.deploy(fmt.Sprintf("apiVersion: storagemigration.k8s.io/v1\nkind: StorageVersionMigration\nmetadata: {name: %s}\nspec: {resource: {group: %s, resource: widgets}}", name, l.app.Group()))
	must(l.Kubectl(l.ctx, "", "wait", "--for=jsonpath={.status.resourceVersion}", "storageversionmigration/"+name))
	must(l.Kubectl(l.ctx, "", "-n", namespace, "label", "widget", "w0", name+"=seen"))
	return process, time.Now()
}
