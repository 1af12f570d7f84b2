package inject

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Backoff paces the retries of a write. The queue cannot, since the watch
// events of a failed write would bypass it.
type Backoff struct {
	Min time.Duration
	// MaxRefused is the limit once the API server has said no, and Max after any other failure.
	Max, MaxRefused time.Duration
}

// delay is the pause after an error that follows so many others.
func (b Backoff) delay(err error, earlier int) time.Duration {
	limit := b.Max
	switch {
	case apierrors.IsInvalid(err), apierrors.IsForbidden(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		limit = b.MaxRefused
	}
	delay := b.Min
	for ; earlier > 0 && delay < limit; earlier-- {
		delay *= 2
	}
	return min(delay, limit)
}
