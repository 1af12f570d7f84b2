package controllers

import (
	"context"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/internal/inventory"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// maxSteps bounds the requests for one injection in one pass.
	maxSteps = 8
	// busyAfter is how many lost races mark a target as one that others update
	// all the time.
	busyAfter = 2
)

// reconcileTarget brings the slots of one target in line with the injections
// that select them. The queue never has two workers on one target.
func (c *controller) reconcileTarget(ctx context.Context, ref target.Ref) (reconcile.Result, error) {
	t := c.inventory.Get(ref).Target
	if t == nil {
		c.ledger.record(ref, nil)
		return reconcile.Result{}, nil
	}

	// A claim left by a crash goes first, whether or not anything selects the target.
	releaseErr := c.release(ctx, t)
	errs := []error{releaseErr}

	bids := c.roster.bids(t)
	failures := map[client.ObjectKey]failure{}
	for _, b := range bids {
		began, err := time.Now(), releaseErr
		if err == nil {
			err = c.converge(ctx, ref, b.key)
			errs = append(errs, err)
		}
		if err != nil {
			failures[b.key] = failure{err, began}
		}
	}
	c.ledger.record(ref, failures)
	for _, b := range bids {
		c.wakeStatus(b.key)
	}
	if ctx.Err() != nil {
		return reconcile.Result{}, releaseErr
	}
	return reconcile.Result{}, errors.Join(errs...)
}

func (c *controller) release(ctx context.Context, t *target.Target) error {
	if !ssa.Claimed(t) {
		return nil
	}
	latest, err := c.Writer.Release(ctx, t)
	c.inventory.Record(latest)
	if err == nil {
		log.FromContext(ctx).Info("Released a leftover claim")
	}
	return err
}

// converge carries out one injection's plan, and plans again after each step.
func (c *controller) converge(ctx context.Context, ref target.Ref, key client.ObjectKey) error {
	if _, _, ok := c.nextStep(ref, key); !ok {
		return nil
	}
	leave, err := c.gate.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()

	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("cainjection", key.String()))
	lostRaces := 0
	for range maxSteps {
		e, a, ok := c.nextStep(ref, key)
		if !ok {
			return nil
		}
		pin := ssa.PinVersion
		if lostRaces >= busyAfter {
			pin = ssa.PinSlots
		}
		var latest *target.Target
		latest, err = c.step(ctx, e.Target, a, pin)
		c.inventory.Record(latest)
		switch {
		case errors.Is(err, ssa.ErrGone):
			return nil // the watch will tell what became of it
		case errors.Is(err, ssa.ErrStale):
			lostRaces++
		case err != nil:
			return err
		}
	}
	if err == nil {
		err = errors.New("the API server accepts the write but does not keep it; look for a mutating webhook or policy that changes caBundle")
	}
	return err
}

// nextStep returns the injection's assignment, if there is something to do now.
func (c *controller) nextStep(ref target.Ref, key client.ObjectKey) (inventory.Entry, assignment, bool) {
	e := c.inventory.Get(ref)
	if e.Target == nil {
		return e, assignment{}, false
	}
	a := assign(c.roster.bids(e.Target), key)
	// A value is replaced only from sources that were read after it was seen.
	// It may come from a replica that knows a newer bundle than we do.
	if a.plan.Writes() && e.ValuesSeen.After(a.resolved().readAt) {
		c.bundles.add(key)
		return e, a, false
	}
	return e, a, !a.plan.Done()
}

func (c *controller) step(ctx context.Context, t *target.Target, a assignment, pin ssa.Pin) (latest *target.Target, err error) {
	switch {
	case ssa.Claimed(t):
		return c.Writer.Release(ctx, t)
	case a.plan.Writes():
		if latest, err = c.Writer.Inject(ctx, t, a.plan, pin); err == nil {
			log.FromContext(ctx).Info("Injected the bundle", "digest", a.resolved().bundle.Digest())
		}
	default:
		if latest, err = c.Writer.Evict(ctx, t, a.plan); err == nil {
			log.FromContext(ctx).Info("Removed claims", "managers", evicted(a.plan))
		}
	}
	return latest, err
}

func evicted(plan ssa.Plan) []string {
	var managers []string
	for _, d := range plan {
		managers = append(managers, d.Evict...)
	}
	slices.Sort(managers)
	return slices.Compact(managers)
}
