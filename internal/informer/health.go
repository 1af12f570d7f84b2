package informer

import (
	"sync"
	"time"
)

// Health notices watches that fail for good. An informer retries for ever, and
// its process would keep the Lease although it sees no change.
type Health struct {
	mu      sync.Mutex
	failing map[*watchHealth]struct{}
}

// watchHealth is the current run of failures of one informer.
type watchHealth struct {
	since time.Time
	err   error
}

// report takes the outcome of a list that failed, or of opening a watch.
func (h *Health) report(w *watchHealth, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		delete(h.failing, w)
		return
	}
	if h.failing == nil {
		h.failing = map[*watchHealth]struct{}{}
	}
	if _, already := h.failing[w]; !already {
		h.failing[w], w.since = struct{}{}, time.Now()
	}
	w.err = err
}

// FailingFor returns the last error of a watch that has been failing that long.
func (h *Health) FailingFor(d time.Duration) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for w := range h.failing {
		if time.Since(w.since) > d {
			return w.err
		}
	}
	return nil
}
