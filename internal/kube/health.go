package kube

import (
	"sync"
	"time"
)

// Health notices watches that fail for good. An informer retries for ever, and
// its process would keep the Lease although it sees no change.
type Health struct {
	// changed, if set, is told when a watch begins or ceases to fail.
	changed func()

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
	_, wasFailing := h.failing[w]
	w.err = err
	switch {
	case wasFailing == (err != nil):
		return
	case wasFailing:
		delete(h.failing, w)
	default:
		if h.failing == nil {
			h.failing = map[*watchHealth]struct{}{}
		}
		h.failing[w], w.since = struct{}{}, time.Now()
	}
	if h.changed != nil {
		h.changed()
	}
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
