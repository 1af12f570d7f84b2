package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/deadline"
	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/text"
)

// update stores the status of a CAInjection, and records the events for it.
func (r *Reconciler) update(ctx context.Context, s snapshot, sum summary) (reconcile.Result, error) {
	key := s.injection.Key
	before, err := s.injection.Fetch(ctx, r.Client)
	if before == nil {
		return reconcile.Result{}, err
	}
	after := before.DeepCopy()
	var next time.Time
	var n news
	stored := digest.Of(before.Status.Bundle)
	switch {
	case s.injection.Suspended:
		setOwnershipReleased(after, sum)
		setStorageMigrated(after, s.stored)
		setSuspended(after)
		metrics.Slots(key.ObjectKey, nil, 0)
	case stored != s.reading.Stored && stored != digest.Of(s.reading.State.Status()):
		r.State.Rereads.Publish(key) // another replica may know newer sources
		return reconcile.Result{}, nil
	default:
		n = news{writing: onlyCatchingUp(before, sum), warnings: sum.Warnings}
		next = compute(after, s, sum)
		sum.export(key, s.now)
	}
	after.Status.Summary = summaryOf(after)
	metrics.Status(after)

	err = r.patch(ctx, s, before, after)
	switch {
	case apierrors.IsConflict(err):
		return queue.RequeueAt(r.Clock, s.now), nil
	case apierrors.IsNotFound(err):
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, fmt.Errorf("cannot update the status: %w", err)
	}
	known := r.tracked.Get(key)
	known.waitingSince = time.Time{}
	stillContested := known.sawConflict && conditions.Has(after, v1alpha1.ContestedCondition)
	known.sawConflict = len(sum.Conflicts) > 0 || stillContested
	changed := known.unannounced || digestOf(before.Status.Bundle) != digestOf(after.Status.Bundle)
	n.injected, known.unannounced = changed && !n.writing, changed && n.writing
	if known.alarms == nil {
		known.alarms = storedAlarms(before, s.now)
	}
	if !n.writing {
		var due time.Time
		told := known.alarms.anyTold()
		known.alarms, n.failing, due = known.alarms.next(sum.Calls, s.now)
		n.passing, next = told && len(known.alarms) == 0, deadline.Earliest(next, due)
	}
	r.tracked.Set(key, known)

	for _, e := range slices.Concat(eventsFor(before, after, n), r.State.Events.Take(key)) {
		r.Recorder.Record(ctx, kube.CAInjection, after, e)
	}
	return queue.RequeueAt(r.Clock, next, sum.reassess), nil
}

// patch is one request, so that Ready is never seen beside an older generation
// or bundle. Its lock keeps it from landing on a newer status, or on another
// CAInjection of that name.
func (r *Reconciler) patch(ctx context.Context, s snapshot, before, after *v1alpha1.CAInjection) error {
	key, stored, wanted := s.injection.Key, digest.Of(before.Status), digest.Of(after.Status)
	earlier := r.tracked.Get(key)
	known := earlier
	if stored != wanted && stored != earlier.status && earlier.status != (digest.Digest{}) {
		known.corrected = s.now
	}
	// Before the request, since the watch may be quicker than the reply.
	known.status = wanted
	r.tracked.Set(key, known)
	if stored == wanted {
		return nil
	}
	locked := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	err := r.Client.Status().Patch(ctx, after, locked, client.FieldOwner(ownership.FieldManager))
	if err != nil {
		r.tracked.Set(key, earlier)
	}
	return err
}

func summaryOf(obj *v1alpha1.CAInjection) string {
	ready, cause := conditions.GetMessage(obj, meta.ReadyCondition), "Calls fail: "+conditions.GetMessage(obj, v1alpha1.VerifiedCondition)
	switch {
	case !conditions.IsFalse(obj, v1alpha1.VerifiedCondition):
		return ready
	case conditions.IsReady(obj):
		return cause
	}
	return text.Line(ready+". "+cause, 4000)
}
