// Package ssa is the only code that writes a target. Its Manager applies a
// caBundle with Flux's resource manager under a FieldOwnerPolicy, and then gives
// up the claim on it, because a field that nobody owns blocks no upgrade.
package ssa

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// +kubebuilder:rbac:roleName=cagraft-targets,groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get;list;watch;patch
// +kubebuilder:rbac:roleName=cagraft-targets,groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,verbs=get;list;watch;patch
// +kubebuilder:rbac:roleName=cagraft-targets,groups=apiregistration.k8s.io,resources=apiservices,verbs=get;list;watch;patch

const (
	// maxSteps bounds the writes and evictions of one sync.
	maxSteps = 8
	// busyAfter is how many lost races mark a target as one that others update
	// all the time.
	busyAfter = 2
)

// Manager brings the slots of targets in line, under a policy. It is safe for
// concurrent use, and meant to live as long as the process.
type Manager struct {
	policy FieldOwnerPolicy
	client client.Client
	// applier is the client of Flux's resource manager.
	applier client.Client
	clock   clock.WithDelayedExecution
	mode    Mode
	server  *server
}

// NewManager returns a manager that takes over from nobody. The client must not
// read from a cache.
func NewManager(c client.Client, mode Mode, clock clock.WithDelayedExecution) *Manager {
	return &Manager{
		policy: PolicyFor(v1alpha1.FieldOwnership{}), client: c, applier: oneRequestClient{c},
		clock: clock, mode: mode, server: &server{claims: map[*target.Kind]claimFate{}, dryRuns: map[*target.Kind]chan struct{}{}, reactive: sets.New[string]()},
	}
}

// With returns the same manager under the policy of a spec.fieldOwnership.
func (m *Manager) With(spec v1alpha1.FieldOwnership) *Manager {
	with := *m
	with.policy = PolicyFor(spec)
	return &with
}

// Goal is what a sync aims for. The zero value asks only that no claim of ours stays.
type Goal struct {
	// Latest is given each version of the target that the manager gets, and
	// returns the one to go on with. nil ends the sync.
	Latest func(*target.Target) *target.Target
	// Desired is asked before each step, since the target may have changed.
	Desired func(*target.Target) []Desired
	// Allow may hold a plan back, which ends the sync. It sees each plan, also
	// one that has nothing to do.
	Allow func(*target.Target, Plan) bool
	// Ours reports whether a slot's value is cagraft's, whoever has a claim on it. By default that of a marked slot is.
	Ours func(target.Slot) bool
	// Unmark returns the marks to remove.
	Unmark func(*target.Target) []target.Mark
	// Done is told each step that succeeded.
	Done func(Step)
}

// Step is one change to a target: a write of values or marks with its release,
// or else an eviction.
type Step struct {
	Target *target.Target
	Plan   Plan
	// Wrote is set if it wrote a value.
	Wrote, Evicted bool
}

// Sync decides about each desired slot, writes the values and marks, releases the claim
// that this makes, and evicts the managers that the policy takes over from. It
// starts again when it loses a race. A target that is deleted meanwhile is no error.
func (m *Manager) Sync(ctx context.Context, t *target.Target, goal Goal) error {
	var err error
	for steps, lostRaces := 0, 0; t != nil; steps++ {
		step, next := Step{Target: t}, change{marks: t.Marks, overridden: t.Overridden}
		// A leftover claim goes first: an apply would delete the bundles that it covers.
		if !t.Claimed() {
			var stale []target.Mark
			if goal.Unmark != nil {
				stale = goal.Unmark(t)
			}
			step.Plan = m.plan(t, goal)
			if step.Plan.Done() && len(stale) == 0 {
				return nil
			}
			stale = append(stale, step.Plan.unmarks()...)
			next = change{values: step.Plan.writes(), marks: t.Marks.Edit(step.Plan.Marks(), stale), pinSlots: lostRaces >= busyAfter}
			next = m.remember(t, next, goal.Ours)
		}
		if steps == maxSteps {
			return cmp.Or(err, errors.New("the API server accepts the change but does not keep it"))
		}

		step.Wrote = len(next.values) > 0
		switch {
		case step.Wrote, next.marks != t.Marks:
			t, err = m.inject(ctx, t, next)
		case step.Plan.Evicts():
			step.Evicted = true
			t, err = m.evict(ctx, t, step.Plan)
		default:
			t, err = m.releaseLeftover(ctx, t)
		}
		if goal.Latest != nil {
			t = goal.Latest(t)
		}

		switch {
		case errors.Is(err, errGone):
			return nil
		case errors.Is(err, errStale):
			lostRaces++
		case err != nil:
			return err
		case goal.Done != nil && !step.Plan.Done():
			goal.Done(step)
		}
	}
	return nil
}

func (m *Manager) plan(t *target.Target, goal Goal) Plan {
	if goal.Desired == nil {
		return nil
	}
	plan := m.policy.Plan(goal.Desired(t))
	if goal.Allow != nil && !goal.Allow(t, plan) {
		return nil
	}
	return plan
}
