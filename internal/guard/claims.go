package guard

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// memory is how long a dry run counts if no policy changes.
const memory = time.Hour

// Claims tells whether the admission policy makes the claims on a slot harmless. It is safe for concurrent use.
type Claims struct {
	Client client.Client
	Clock  clock.PassiveClock

	mu sync.Mutex
	// found is nil until it is first needed.
	found *findings
}

// findings are what is known of one set of policies.
type findings struct {
	since    time.Time
	policies func() (Policies, error)
	dryRuns  state.Map[slotKey, dryRunResult]
}

// installed is also true if the policies cannot be listed, since a dry run can still tell.
func (f *findings) installed() bool {
	policies, err := f.policies()
	return policies.DropOrphans || err != nil
}

type slotKey struct {
	target target.Ref
	name   string
}

type dryRunResult struct {
	target   *target.Target
	harmless bool
}

// Harmless reports whether an upgrade that removes the slot would pass, whoever has a claim on it.
// After an error it gives the last answer, and without one the claims block.
func (c *Claims) Harmless(ctx context.Context, t *target.Target, slot target.Slot) (bool, error) {
	found, key := c.current(ctx), slotKey{t.Ref(), slot.Name}
	last := found.dryRuns.Get(key)
	isCurrent := last.target != nil && last.target.SameAs(t)
	if isCurrent || !found.installed() {
		return last.harmless, nil
	}
	harmless, err := dropsOrphan(ctx, c.Client, t, slot)
	if err != nil {
		return last.harmless, err
	}
	found.dryRuns.Set(key, dryRunResult{t, harmless})
	return harmless, nil
}

// KnownHarmless returns the last answer of Harmless for a slot, without a request. It is false if there is none.
func (c *Claims) KnownHarmless(ref target.Ref, slot string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.found != nil && c.found.dryRuns.Get(slotKey{ref, slot}).harmless
}

// Policies returns the cluster's admission policies, from the same listing that Harmless uses.
func (c *Claims) Policies(ctx context.Context) (Policies, error) { return c.current(ctx).policies() }

// Forget is for when the policies have changed.
func (c *Claims) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.found = nil
}

func (c *Claims) current(ctx context.Context) *findings {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.found == nil || c.Clock.Since(c.found.since) > memory {
		policies := sync.OnceValues(func() (Policies, error) { return FindPolicies(ctx, c.Client) })
		c.found = &findings{since: c.Clock.Now(), policies: policies}
	}
	return c.found
}
