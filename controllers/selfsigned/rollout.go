package selfsigned

import (
	"cmp"
	"slices"
	"time"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// rollout is how far the injection of the next CA has come.
type rollout struct {
	issuer.Progress

	fingerprint string
}

// follow brings the rollout of that CA up to date.
func (r *Reconciler) follow(in *state.Injection, fingerprint string, now time.Time) issuer.Progress {
	b, progress := r.State.Readings.Get(in.Key).For(in), r.rollouts.Get(in.Key)
	writable := b != nil && b.State.Bundle().Has(fingerprint) && !b.Unread()
	if progress.fingerprint != fingerprint || !writable {
		progress = rollout{fingerprint: fingerprint}
	}
	if writable {
		progress.Began, progress.Done = cmp.Or(progress.Began, now), cmp.Or(progress.Done, now)
		if !r.allTrust(in, fingerprint) {
			progress.Done = time.Time{}
		}
	}
	progress.Clients = slices.ContainsFunc(target.Keyed, func(kind *target.Kind) bool { return in.Selector.AsksFor(kind.Name) })
	r.rollouts.Set(in.Key, progress)
	return progress.Progress
}

// allTrust reports whether each slot that the injection has won holds the CA.
func (r *Reconciler) allTrust(in *state.Injection, fingerprint string) bool {
	if loading, failing := r.State.WatchStates().Unseen(in.Selector); loading || failing {
		return false
	}
	for a := range r.State.Assignments(in) {
		for _, slot := range a.Won {
			if held, _ := bundle.Trusted(slot.Value()); !held.Has(fingerprint) {
				return false
			}
		}
	}
	return true
}
