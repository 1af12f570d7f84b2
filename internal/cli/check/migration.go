package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// AllGroups stands for each API group in MigratedGroups.
const AllGroups = "*"

// migrateAll migrates the objects of the CRDs that were asked for, and takes in those CRDs as they are then.
func (r *run) migrateAll(ctx context.Context) {
	var asked []int
	anyOld := false
	for i, crd := range r.crds {
		if slices.Contains(r.MigratedGroups, AllGroups) || slices.Contains(r.MigratedGroups, storage.GroupOf(crd.Name)) {
			asked, anyOld = append(asked, i), anyOld || len(crd.Versions.Old) > 0
		}
	}
	for _, group := range r.MigratedGroups {
		if group != AllGroups && !slices.ContainsFunc(r.crds, func(crd *target.Target) bool { return storage.GroupOf(crd.Name) == group }) {
			r.fail("no CRD that was checked has the API group %q; correct --migrate-storage", group)
		}
	}
	if anyOld && !r.DryRun {
		r.awaitDelay(ctx)
	}

	for _, i := range asked {
		crd := r.crds[i]
		switch {
		case !r.DryRun:
			r.crds[i] = r.migrate(ctx, crd)
		case len(crd.Versions.Old) > 0:
			r.note("would migrate the objects of %s to %s", crd.Name, crd.Versions.Storage)
		}
		if j := slices.Index(r.blocked, crd); j >= 0 {
			r.blocked[j] = r.crds[i]
		}
	}
}

func (r *run) awaitDelay(ctx context.Context) {
	for end := time.Now().Add(r.MigrationDelay); time.Now().Before(end) && ctx.Err() == nil; {
		r.Progress(fmt.Sprintf("Waiting %s more, so that each API server uses the storage versions", time.Until(end).Round(time.Second)))
		time.Sleep(min(time.Second, time.Until(end)))
	}
}

// migrate returns the CRD as it is afterwards.
func (r *run) migrate(ctx context.Context, crd *target.Target) *target.Target {
	result, err := r.Migrator.Migrate(ctx, crd, func(objects int) {
		r.Progress(fmt.Sprintf("Migrating %s: %s so far", text.Line(crd.Name, 50), text.Count(objects, "object")))
	})
	if err != nil {
		r.fail("cannot migrate %s: %v", crd.Ref(), err)
		return crd
	}
	r.migrated.Insert(crd.Name)
	if result.Patched == 0 && len(crd.Versions.Old) == 0 {
		return crd
	}
	r.report.Findings = append(r.report.Findings, finding(crd, target.Slot{}, Fixed, OldStoredVersion,
		remark{text: "migrated " + text.Count(result.Patched, "object") + " to " + crd.Versions.Storage}))

	migrated, err := target.Get(ctx, r.Client, crd.Ref())
	if err != nil {
		r.fail("cannot read %s after its migration: %v", crd.Ref(), err)
		return crd
	}
	return migrated
}
