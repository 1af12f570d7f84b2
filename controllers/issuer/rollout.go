package issuer

import (
	"cmp"
	"time"

	"cagraft.dev/cagraft/controllers/results"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/issuer"
)

// rollout is how far the injection of the next CA has come.
type rollout struct {
	issuer.Progress

	fingerprint string
}

// follow brings the rollout of that CA up to date.
func (r *Reconciler) follow(in *injection.Injection, fingerprint string, now time.Time) issuer.Progress {
	b, state := r.Bundles.Get(in.Key).For(in), r.rollouts.Get(in.Key)
	writable := b != nil && b.State.Bundle().Has(fingerprint) && !b.Unread()
	if state.fingerprint != fingerprint || !writable {
		state = rollout{fingerprint: fingerprint}
	}
	if writable {
		state.Began, state.Done = cmp.Or(state.Began, now), cmp.Or(state.Done, now)
		if !r.allTrust(in, fingerprint) {
			state.Done = time.Time{}
		}
	}
	r.rollouts.Set(in.Key, state)
	return state.Progress
}

// allTrust reports whether each slot that the injection has won holds the CA.
func (r *Reconciler) allTrust(in *injection.Injection, fingerprint string) bool {
	if loading, failing := results.Unseen(r.Watches, in.Selector); loading || failing {
		return false
	}
	for a := range r.Injections.Assignments(in) {
		for _, slot := range a.Won {
			if held, _ := bundle.Trusted(slot.Value()); !held.Has(fingerprint) {
				return false
			}
		}
	}
	return true
}
