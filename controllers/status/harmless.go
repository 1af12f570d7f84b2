package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// retryAfter is how long a dry run counts if no policy changes.
const retryAfter = time.Hour

// trial is what a dry run has found of the claims on one slot.
type trial struct {
	target   *target.Target
	harmless bool
	at       time.Time
}

type slotKey struct {
	target target.Ref
	name   string
}

// excuse drops the blockers that the admission policy makes harmless, by the dry run that 'cagraft check' makes.
// It returns when to try again, if ever.
func (r *Reconciler) excuse(ctx context.Context, key state.Key, sum *summary) (again time.Time) {
	earlier, trials, now := r.trials.Delete(key), map[slotKey]trial{}, r.Clock.Now()
	if len(sum.Blockers) == 0 {
		return time.Time{}
	}
	// A change of the policies concerns each injection that has an entry.
	r.trials.Set(key, trials)
	if !r.State.DropsOrphans.Load() {
		return time.Time{}
	}
	changed := ptr.Deref(r.policiesChanged.Load(), time.Time{})
	sum.Blockers = slices.DeleteFunc(sum.Blockers, func(b Blocker) bool {
		id := slotKey{b.Target.Ref(), b.Slot.Name}
		found := cmp.Or(trials[id], earlier[id])
		current := found.target != nil && found.target.SameAs(b.Target) && !found.at.Before(changed) && now.Sub(found.at) < retryAfter
		if !current {
			harmless, err := r.Manager.DropsOrphan(ctx, b.Target, b.Slot)
			if err != nil {
				again = now.Add(flux.RiskInterval)
				return found.harmless
			}
			found = trial{b.Target, harmless, now}
		}
		trials[id] = found
		return found.harmless
	})
	return again
}
