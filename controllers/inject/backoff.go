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
	limiter   workqueue.TypedRateLimiter[attempt]
	maxOutage time.Duration
}

// attempt is what failures are counted for, so that those of one injection do not delay another's retry.
type attempt struct {
	target    target.Ref
	injection state.Key
}

// NewBackoff doubles the delay up to maxRefused once the API server has said no, and up to maxOutage after any other failure.
func NewBackoff(first, maxOutage, maxRefused time.Duration) Backoff {
	return Backoff{workqueue.NewTypedItemExponentialFailureRateLimiter[attempt](first, maxRefused), maxOutage}
}

// delay counts a failure, and returns the pause after it.
func (b Backoff) delay(ref target.Ref, injection state.Key, err error) time.Duration {
	delay := b.limiter.When(attempt{ref, injection})
	refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
	if refused {
		return delay
	}
	return min(delay, b.maxOutage)
}

// settle begins anew for each injection whose write no longer fails, or that no longer writes the target.
func (b Backoff) settle(ref target.Ref, earlier, current map[state.Key]state.Write) {
	for injection := range earlier {
		if current[injection].Failure.Err == nil {
			b.limiter.Forget(attempt{ref, injection})
		}
	}
}
