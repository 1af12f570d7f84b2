// Package ssa is the only code that writes a target. Its Manager applies a
// caBundle with Flux's resource manager under a FieldOwnerPolicy, and then gives
// up the claim on it, because a field that nobody owns blocks no upgrade.
package ssa

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"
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

// Manager carries out the plans that a FieldOwnerPolicy has decided. It is safe for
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

// NewManager takes a client that does not read from a cache.
func NewManager(c client.Client, mode Mode, clock clock.WithDelayedExecution) *Manager {
	return &Manager{
		policy: PolicyFor(v1alpha1.FieldOwnership{}), client: c, applier: oneRequestClient{c},
		clock: clock, mode: mode, server: &server{claims: map[*target.Kind]claimState{}, dryRuns: map[*target.Kind]chan struct{}{}, reactive: sets.New[string](), limits: map[types.UID]int{}},
	}
}

// Sync is a series of steps on one target. Its caller loops: decide, take a step, and go on with the version that this returns.
type Sync struct {
	manager          *Manager
	steps, lostRaces int
	lastRace         error
}

// Begin starts a Sync.
func (m *Manager) Begin() *Sync { return &Sync{manager: m} }

// Step makes one change: it releases a leftover claim, or writes the plan's values and marks, or evicts.
// It returns the latest version of the target, or nil if that is gone. A lost race is no error, and leaves taken false.
func (s *Sync) Step(ctx context.Context, t *target.Target, plan Plan) (latest *target.Target, taken bool, err error) {
	if s.steps == maxSteps {
		return t, false, cmp.Or(s.lastRace, errors.New("the API server accepts the change but does not keep it; look for a mutating webhook or policy that undoes it"))
	}
	s.steps++
	m := s.manager
	switch {
	// A leftover claim goes first: an apply would delete the bundles that it covers.
	case t.Claimed():
		latest, err = m.releaseLeftover(ctx, t)
	case plan.OnlyEvicts():
		latest, err = m.evict(ctx, t, plan)
	default:
		next := m.changeFor(t, plan)
		next.pinSlots = s.lostRaces >= busyAfter
		latest, err = m.inject(ctx, t, next)
	}
	s.lastRace = nil
	switch {
	case errors.Is(err, errGone):
		return nil, false, nil
	case errors.Is(err, errStale):
		s.lostRaces, s.lastRace = s.lostRaces+1, err
		return latest, false, nil
	}
	return latest, err == nil && !t.Claimed(), err
}

// Settle is the loop for a caller that needs nothing but the target to decide. It returns the last version that it saw.
func (m *Manager) Settle(ctx context.Context, t *target.Target, decide func(*target.Target) Plan) (*target.Target, error) {
	for sync := m.Begin(); ; {
		plan := decide(t)
		if plan.Done() && !t.Claimed() {
			return t, nil
		}
		latest, _, err := sync.Step(ctx, t, plan)
		if latest == nil || err != nil {
			return cmp.Or(latest, t), err
		}
		t = latest
	}
}

// Release removes a claim of ours that a crash has left, if there is one.
func (m *Manager) Release(ctx context.Context, t *target.Target) (*target.Target, error) {
	return m.Settle(ctx, t, func(*target.Target) Plan { return nil })
}
