package results

import (
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// minRequeue keeps a deadline in the past from spinning a reconciler.
const minRequeue = 100 * time.Millisecond

// RequeueAt asks for another sync at the first of the deadlines that is not zero.
func RequeueAt(clock clock.PassiveClock, deadlines ...time.Time) reconcile.Result {
	at := Earliest(deadlines...)
	if at.IsZero() {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(at.Sub(clock.Now()), minRequeue)}
}

// Earliest returns the first of the deadlines that is not zero, if any.
func Earliest(deadlines ...time.Time) (first time.Time) {
	for _, at := range deadlines {
		if !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// DropTimer is for a key that is gone. The queue would keep it until its timer
// runs out, which may be years, and only an earlier timer replaces that one.
func DropTimer() reconcile.Result { return reconcile.Result{RequeueAfter: minRequeue} }
