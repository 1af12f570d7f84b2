package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Watchdog ends a process whose caches do not fill or whose watches stay
// broken, so that it frees the Lease for one that works.
type Watchdog struct {
	Synced  func() bool
	Health  *Health
	Timeout time.Duration
}

// Supervise runs start until it returns, or until the watchdog cancels it.
func (w Watchdog) Supervise(ctx context.Context, start func(context.Context) error) error {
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
	if !w.Synced() {
		giveUp = time.After(time.Second)
	}
	select {
	case stopErr := <-done:
		return errors.Join(err, stopErr)
	case <-giveUp:
		return err
	}
}

func (w Watchdog) check(began time.Time) error {
	if err := w.Health.FailingFor(w.Timeout); err != nil {
		return fmt.Errorf("a watch has been failing for %s (--cache-sync-timeout): %w", w.Timeout, err)
	}
	if !w.Synced() && time.Since(began) > w.Timeout {
		return fmt.Errorf("the caches did not fill within %s; check the API server, or raise --cache-sync-timeout", w.Timeout)
	}
	return nil
}

// Ready is a readiness check.
func (w Watchdog) Ready(*http.Request) error {
	if !w.Synced() {
		return errors.New("the caches are still filling")
	}
	return nil
}
