package inject

import (
	"context"
	"slices"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// hold finds out whether another manager's claim on a CRD is to stay, since it keeps the CRD's objects from losing fields.
func (r *Reconciler) hold(ctx context.Context, t *target.Target) state.Hold {
	others := slices.DeleteFunc(slices.Clone(t.Managers), func(manager string) bool { return manager == ownership.FieldManager })
	if !t.BlockedBy(others...) || t.Versions.LossyStorage() == "" {
		return state.NoHold
	}
	ctx, cancel := context.WithTimeout(ctx, queue.Timeout)
	defer cancel()
	if !conversion.KeepsClaims(ctx, r.Manager, &flux.Risks{Client: r.Client}, t) {
		return state.NoHold
	}

	// A new bundle takes the claim along. That must wait only while a commit is known to be waiting too.
	if flux.Kinds[t.Origin().Kind] == nil {
		return state.HoldClaims
	}
	deployer, err := flux.Get(ctx, r.Client, t.Origin())
	if err != nil {
		return state.HoldClaims
	}
	if deployer.Progressing() || len(deployer.Blocked(r.State.Kinds)) > 0 {
		return state.HoldBundle
	}
	return state.HoldClaims
}
