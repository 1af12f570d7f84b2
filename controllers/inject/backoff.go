package inject

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// Backoff paces the retries of a write. It has a rate limiter of its own,
// since the watch events of a failed write would bypass that of the queue.
type Backoff struct {
	limiter   workqueue.TypedRateLimiter[target.Ref]
	maxOutage time.Duration
}

// NewBackoff doubles the delay up to maxRefused once the API server has said no, and up to maxOutage after any other failure.
func NewBackoff(first, maxOutage, maxRefused time.Duration) Backoff {
	return Backoff{workqueue.NewTypedItemExponentialFailureRateLimiter[target.Ref](first, maxRefused), maxOutage}
}

// delay counts a failure, and returns the pause after it.
func (b Backoff) delay(ref target.Ref, err error) time.Duration {
	delay := b.limiter.When(ref)
	refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
	if refused {
		return delay
	}
	return min(delay, b.maxOutage)
}

// settle begins anew once no write to a target fails.
func (b Backoff) settle(ref target.Ref, writes map[state.Key]state.Write) {
	for _, write := range writes {
		if write.Failure.Err != nil {
			return
		}
	}
	b.limiter.Forget(ref)
}
