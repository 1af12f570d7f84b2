package queue

import (
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/internal/deadline"
)

// minRequeue keeps a deadline in the past from spinning a reconciler.
const minRequeue = 100 * time.Millisecond

// RequeueAt asks for another sync at the first of the deadlines that is not zero.
func RequeueAt(clock clock.PassiveClock, deadlines ...time.Time) reconcile.Result {
	at := deadline.Earliest(deadlines...)
	if at.IsZero() {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(at.Sub(clock.Now()), minRequeue)}
}

// DropTimer is for a key that is gone. The queue would keep it until its timer
// runs out, which may be years, and only an earlier timer replaces that one.
func DropTimer() reconcile.Result { return reconcile.Result{RequeueAfter: minRequeue} }
