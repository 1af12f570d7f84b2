package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"cagraft.dev/cagraft/internal/informer"
)

// watchdog ends a process whose caches do not fill or whose watches stay
// broken, so that it frees the Lease for one that works.
type watchdog struct {
	synced  func() bool
	health  *informer.Health
	timeout time.Duration
}

// supervise runs start until it returns, or until the watchdog cancels it.
func (w watchdog) supervise(ctx context.Context, start func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- start(ctx) }()

	began := time.Now()
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	var err error
	for err == nil && ctx.Err() == nil {
		select {
		case err := <-done:
			return err
		case <-tick.C:
			err = w.check(began)
		case <-ctx.Done():
		}
	}

	cancel()
	// A manager that still waits for its caches does not return when it is
	// cancelled. It has neither a Lease nor a write to finish.
	var giveUp <-chan time.Time
	if !w.synced() {
		giveUp = time.After(time.Second)
	}
	select {
	case stopErr := <-done:
		return errors.Join(err, stopErr)
	case <-giveUp:
		return err
	}
}

func (w watchdog) check(began time.Time) error {
	if err := w.health.FailingFor(w.timeout); err != nil {
		return fmt.Errorf("a watch has been failing for %s (--cache-sync-timeout): %w", w.timeout, err)
	}
	if !w.synced() && time.Since(began) > w.timeout {
		return fmt.Errorf("the caches did not fill within %s; check the API server, or raise --cache-sync-timeout", w.timeout)
	}
	return nil
}

// ready is a readiness check.
func (w watchdog) ready(*http.Request) error {
	if !w.synced() {
		return errors.New("the caches are still filling")
	}
	return nil
}
