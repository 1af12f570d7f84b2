package controllers

import (
	"cmp"
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

const (
	// maxSteps bounds the steps of one pass.
	maxSteps = 8
	// busyAfter is how many lost races mark a target as one that others update
	// all the time.
	busyAfter = 2
)

// pass is one turn of one injection on one target.
type pass struct {
	*controller
	history

	ref target.Ref
	key client.ObjectKey

	// target and assignment are those of the latest look.
	target     *target.Target
	assignment assignment
	// notBefore is set if the next step has to wait.
	notBefore time.Time
}

// run does all that can be done now, and returns when to come back, if ever.
func (p *pass) run(ctx context.Context, releaseErr error) time.Time {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("cainjection", p.key.String()))
	err := releaseErr
	if due := p.look(); due && err == nil {
		err = p.converge(ctx)
	}
	if err != nil && ctx.Err() == nil && p.assignment.active() {
		log.FromContext(ctx).Error(err, "Cannot write the target")
		on := cmp.Or(p.inventory.Get(p.ref).Target, p.target)
		p.failure = p.failure.again(err, on, p.assignment.resolved().revision, p.Clock.Now(), p.RateLimiter)
		return p.failure.retryAt
	}
	return cmp.Or(p.notBefore, p.contest.expiry())
}

// look plans from the newest state, and reports whether a step is due.
func (p *pass) look() bool {
	e := p.inventory.Get(p.ref)
	p.target, p.assignment, p.notBefore = e.Target, assignment{}, time.Time{}
	if e.Target != nil {
		p.assignment = assign(e.Target, p.bids(e.Target), p.key)
	}
	if !p.assignment.active() {
		p.history = history{}
		return false
	}
	plan, res, now := p.assignment.plan, p.assignment.resolved(), p.Clock.Now()

	// A value is judged only by sources that were read after it was seen.
	if plan.Disagrees() && res.predates(e) {
		p.bundles.add(p.key)
		return false
	}

	p.contest = p.contest.observe(e.Target, plan, res, now)
	switch {
	case plan.Done(), p.contest.futile(plan):
		p.failure = failure{}
		return false
	case p.failure.applies(e.Target, res.revision):
		p.notBefore = p.failure.retryAt
	case p.contest.open && p.contest.settles(plan):
		p.notBefore = p.contest.nextRepair()
	}
	return !p.notBefore.After(now)
}

// converge takes steps until none is due.
func (p *pass) converge(ctx context.Context) error {
	leave, err := p.gate.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()

	lostRaces := 0
	for steps := 0; p.look(); steps++ {
		if steps == maxSteps {
			return cmp.Or(err, errors.New("the API server accepts the change but does not keep it"))
		}
		pin := ssa.PinVersion
		if lostRaces >= busyAfter {
			pin = ssa.PinSlots
		}
		switch err = p.step(ctx, pin); {
		case errors.Is(err, ssa.ErrGone):
			return nil // the watch will tell what became of it
		case errors.Is(err, ssa.ErrStale):
			lostRaces++
		case err != nil:
			return err
		}
	}
	return nil
}

func (p *pass) step(ctx context.Context, pin ssa.Pin) error {
	plan := p.assignment.plan
	switch {
	case ssa.Claimed(p.target):
		return p.release(ctx, p.target)

	case plan.Writes():
		latest, err := p.Writer.Inject(ctx, p.target, plan, pin)
		if p.inventory.Record(latest); err != nil {
			return err
		}
		log.FromContext(ctx).Info("Injected the bundle", "digest", p.assignment.resolved().bundle().Digest())
		p.note(plan.Displaced())
		p.contest = p.contest.wrote(plan, p.Clock.Now())

	default:
		latest, err := p.Writer.Evict(ctx, p.target, plan)
		if p.inventory.Record(latest); err != nil {
			return err
		}
		log.FromContext(ctx).Info("Removed claims", "managers", plan.Evicted())
		p.note(plan.Evicted())
		p.contest = p.contest.cleared(plan, p.Clock.Now())
	}
	p.failure = failure{}
	return nil
}

// note reports on a step, which removed the claims of these managers.
func (p *pass) note(managers []string) {
	if p.contest.open {
		metrics.Repaired(p.ref.Kind)
	}
	if p.contest.contested() {
		return // the condition has said it once and for all
	}
	if p.contest.open {
		p.news.add(p.key, v1alpha1.RepairedReason, "Undid another writer's change to", p.ref)
	} else if len(managers) > 0 {
		p.news.add(p.key, v1alpha1.TookOverReason, "Removed the claim of "+text.List(managers)+" from", p.ref)
	}
	if len(managers) > 0 {
		p.wakeDeployer(p.target)
	}
}
