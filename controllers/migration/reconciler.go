// Package migration migrates the stored objects of each CRD in the API groups of --migrate-storage.
package migration

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/migration"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// Reconciler runs the migrations, and publishes their failures in the state.
type Reconciler struct {
	State    *state.State
	Migrator *migration.Migrator
	Recorder *kube.Recorder
	Groups   []string
	// Delay is how long the versions of a CRD must stay the same before its objects are migrated.
	Delay time.Duration

	crds toolscache.Store
	seen state.Map[string, sighting]
}

// sighting records when this process first saw a CRD with its present versions.
type sighting struct {
	uid      types.UID
	versions storage.Versions
	since    time.Time
	migrated bool
}

// describes reports whether the CRD is still the same object, with the same versions.
func (s sighting) describes(crd *target.Target) bool {
	return s.uid == crd.UID && s.versions.SameStorageAs(crd.Versions)
}

// remaining returns how much of the delay is left. A CRD without old versions has none, since only managedFields are repaired then.
func (s sighting) remaining(delay time.Duration, now time.Time) time.Duration {
	if len(s.versions.Old) == 0 {
		return 0
	}
	return max(delay-now.Sub(s.since), 0)
}

// Reconcile migrates the objects of one CRD, once for each change of its versions.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ref := target.Ref{Kind: target.CRD, Name: request.Name}
	crd := r.get(ref)
	if crd == nil || crd.DeletionTimestamp != nil {
		r.seen.Delete(ref.Name)
		r.State.MigrationFailures.Delete(ref)
		return reconcile.Result{}, nil
	}

	seen := r.seen.Get(ref.Name)
	if !seen.describes(crd) {
		seen = sighting{uid: crd.UID, versions: crd.Versions, since: time.Now()}
		r.seen.Set(ref.Name, seen)
		r.State.MigrationFailures.Delete(ref)
	}
	if seen.migrated {
		return reconcile.Result{}, nil
	}
	if wait := seen.remaining(r.Delay, time.Now()); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}

	result, err := r.Migrator.Migrate(ctx, crd, func(int) {})
	for deployer := range result.Deployers {
		r.State.Repaired.Publish(state.Repair{Deployer: deployer, CRD: ref})
	}
	if err != nil {
		r.reportFailure(ctx, crd, err)
		return reconcile.Result{}, err
	}
	seen.migrated = true
	r.seen.Set(ref.Name, seen)
	r.State.MigrationFailures.Delete(ref)
	if result.Patched > 0 || len(crd.Versions.Old) > 0 {
		message := "Migrated " + text.Count(result.Patched, "object") + " to " + crd.Versions.Storage
		r.Recorder.Record(ctx, target.CRD.GVK(), crd, kube.Event{Type: corev1.EventTypeNormal, Reason: v1alpha1.MigratedReason, Message: message})
	}
	return reconcile.Result{}, nil
}

func (r *Reconciler) reportFailure(ctx context.Context, crd *target.Target, err error) {
	message := "The migration failed, and cagraft will retry it: " + err.Error()
	if ctx.Err() != nil || message == r.State.MigrationFailures.Get(crd.Ref()) {
		return
	}
	r.State.MigrationFailures.Set(crd.Ref(), message)
	r.Recorder.Record(ctx, target.CRD.GVK(), crd, kube.Event{Type: corev1.EventTypeWarning, Reason: v1alpha1.MigrationFailedReason, Message: message})
}

// get reads the informer that triggers this controller, since the shared state may be a moment behind it.
func (r *Reconciler) get(ref target.Ref) *target.Target {
	item, _, _ := r.crds.GetByKey(ref.Name) // a store in memory cannot fail
	crd, _ := item.(*target.Target)
	return crd
}
