package controllers

import (
	"time"

	fluxcontroller "github.com/fluxcd/pkg/runtime/controller"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
)

// ledger has what the target loop remembers, and the targets do not show. Only
// a target's own worker replaces its histories, which are never changed in place.
type ledger struct {
	syncMap[target.Ref, map[client.ObjectKey]history]
}

// history is what happened between one injection and one target.
type history struct {
	failure failure
	contest contest
}

func (l *ledger) history(ref target.Ref, key client.ObjectKey) history {
	histories, _ := l.get(ref)
	return histories[key]
}

// failure is a write that went wrong.
type failure struct {
	err error
	// on and revision are the target and the sources that it went wrong with.
	on       *target.Target
	revision string
	count    int
	retryAt  time.Time
}

// applies reports whether the same write would be tried now.
func (f failure) applies(t *target.Target, revision string) bool {
	return f.err != nil && f.revision == revision && f.on.SameAs(t)
}

// again returns the failure after one more attempt. The back-off is kept here
// because the watch events of a failed write would bypass that of the queue.
func (f failure) again(err error, t *target.Target, revision string, now time.Time, limits fluxcontroller.RateLimiterOptions) failure {
	if !refused(err) {
		limits.MaxRetryDelay = min(limits.MaxRetryDelay, maxOutageDelay)
	}
	return failure{
		err: err, on: t, revision: revision, count: f.count + 1,
		retryAt: now.Add(doubled(limits.MinRetryDelay, f.count, limits.MaxRetryDelay)),
	}
}

// refused reports whether the API server answered, and said no.
func refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// doubled returns base doubled n times, but at most limit.
func doubled(base time.Duration, n int, limit time.Duration) time.Duration {
	for ; n > 0 && base < limit; n-- {
		base *= 2
	}
	return min(base, limit)
}
