package ssa

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

// policyMemory is how long a reply tells whether the admission policy is in effect.
// After that a dry run goes before the write, since the policy may have come or gone.
const policyMemory = 2 * time.Second

// dryRunPatience is how long a write waits for the dry run of another, which may hang for its own target alone.
const dryRunPatience = time.Second

// server is what the manager has learnt of the API server, under any policy.
type server struct {
	refusesApply atomic.Bool

	mu     sync.Mutex
	claims map[*target.Kind]claimState
	// dryRuns has a semaphore for each kind, since the reply to one dry run serves all its writes.
	dryRuns map[*target.Kind]chan struct{}
	// reactive has the deployers that have applied within one of our windows, and may do so at each write.
	reactive sets.Set[string]
	// limits has the size limit of each target that etcd has refused. One reply proves nothing of other targets.
	limits map[types.UID]int
}

// claimState is what last became of a claim of ours.
type claimState struct {
	dropped bool
	at      time.Time
}

func (m *Manager) noteClaim(kind *target.Kind, dropped bool) {
	m.server.mu.Lock()
	defer m.server.mu.Unlock()
	m.server.claims[kind] = claimState{dropped, m.clock.Now()}
}

func (m *Manager) lastClaim(kind *target.Kind) claimState {
	m.server.mu.Lock()
	defer m.server.mu.Unlock()
	return m.server.claims[kind]
}

// Claimless reports whether the last write to a kind made no claim, as under the admission policy.
func (m *Manager) Claimless(kind *target.Kind) bool { return m.lastClaim(kind).dropped }

// DropsClaims reports whether the API server would drop the claim of a write to the
// slot. In doubt it would not, since the writes for that case are safe in either.
func (m *Manager) DropsClaims(ctx context.Context, t *target.Target, d Decision) bool {
	known := func() bool { return m.clock.Since(m.lastClaim(t.Kind).at) < policyMemory }
	if !known() {
		done := m.awaitDryRun(t.Kind)
		defer done()
	}
	switch {
	case known():
		return m.Claimless(t.Kind)
	case len(t.Managers) == 0:
		return false // a patch makes no claim on such a target, and so would show nothing
	}

	// Only a change makes a claim.
	value := d.Want.PEM()
	if value == d.Slot.Value() {
		value += "\n"
	}
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()
	operations, path := pinSlot(d.Slot)
	reply, err := m.patch(ctx, t, append(operations, operation{"add", path + "/" + target.BundleField, encode(value)}), client.DryRunAll)
	if err != nil || len(reply.Managers) == 0 {
		return false
	}
	m.noteClaim(t.Kind, !slices.Contains(reply.Managers, m.policy.Owner))
	return m.Claimless(t.Kind)
}

// awaitDryRun waits for the one that is under way, if any. Until done, others wait for ours.
func (m *Manager) awaitDryRun(kind *target.Kind) (done func()) {
	m.server.mu.Lock()
	if m.server.dryRuns[kind] == nil {
		m.server.dryRuns[kind] = make(chan struct{}, 1)
	}
	semaphore := m.server.dryRuns[kind]
	m.server.mu.Unlock()

	select {
	case semaphore <- struct{}{}:
		return func() { <-semaphore }
	case <-time.After(dryRunPatience):
		return func() {}
	}
}

// currentMode is Never from the moment that Auto has met an API server without server-side apply.
func (m *Manager) currentMode() Mode {
	if m.server.refusesApply.Load() {
		return Never
	}
	return m.mode
}

// noteDeployInWindow stops the writes as a deployer that may apply whenever its target
// changes, and so would remove each bundle. Flux and Helm do not, and delete after a rejection.
func (m *Manager) noteDeployInWindow(deployer string) {
	m.server.mu.Lock()
	defer m.server.mu.Unlock()
	if !ownership.IsFluxOrHelm(deployer) {
		m.server.reactive.Insert(deployer)
	}
}

// circumstances returns those of a write to a slot without the admission policy.
func (m *Manager) circumstances(slot target.Slot) circumstances {
	m.server.mu.Lock()
	defer m.server.mu.Unlock()
	return circumstances{mode: m.currentMode(), reactive: m.server.reactive.Has(slot.Deployer().Manager)}
}

func (m *Manager) noteTooLarge(t *target.Target, size int) {
	m.server.mu.Lock()
	defer m.server.mu.Unlock()
	m.server.limits[t.UID] = size - 1
}

func (m *Manager) sizeLimit(t *target.Target) int {
	m.server.mu.Lock()
	defer m.server.mu.Unlock()
	return cmp.Or(m.server.limits[t.UID], target.StorageLimit)
}
