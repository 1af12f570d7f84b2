package migration

import (
	"context"
	"fmt"
	"slices"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// workers is more than one, so that a small CRD need not wait for a large CRD or for a webhook that hangs.
	workers = 2
	// maxRetry is long, since each attempt patches all objects again.
	maxRetry = 5 * time.Minute
)

// SetupWithManager watches the versions of the CRDs in the groups.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	informer, err := mgr.GetCache().GetInformer(context.Background(), target.CRD.New(), cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	shared, ok := informer.(toolscache.SharedInformer)
	if !ok {
		return fmt.Errorf("the informer of CRDs, a %T, has no store", informer)
	}
	r.crds = shared.GetStore()

	inGroups := predicate.NewPredicateFuncs(func(crd client.Object) bool { return slices.Contains(r.Groups, storage.GroupOf(crd.GetName())) })
	return ctrl.NewControllerManagedBy(mgr).
		Named("migration").
		For(target.CRD.New(), builder.WithPredicates(inGroups, predicate.Funcs{UpdateFunc: versionsChanged})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](mgr.MinRetry, maxRetry),
		}).
		Complete(r)
}

// versionsChanged reports whether an update of a CRD matters to a migration. The event carries Targets, because the
// cache keeps nothing else of a CRD.
func versionsChanged(update event.UpdateEvent) bool {
	old, _ := update.ObjectOld.(*target.Target)
	current, _ := update.ObjectNew.(*target.Target)
	return old.UID != current.UID || !old.Versions.SameStorageAs(current.Versions)
}
