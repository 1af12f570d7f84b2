package bundle

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/controllers/results"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// use finds out which CAs, beside the current ones, the servers of the slots still need.
func use(slots []rotation.Slot, servers results.Servers, stored []verify.Chain, current, earlier bundle.Bundle, now time.Time) *bundle.Use {
	found := &bundle.Use{Users: map[string]sets.Set[string]{}, Answered: sets.New[string](), Silent: sets.New[string]()}
	judge, seen := verify.Judge{Stored: stored, Now: now}, sets.New[target.Call]()
	for _, slot := range slots {
		if seen.Has(slot.Call()) {
			continue
		}
		seen.Insert(slot.Call())
		probed := servers.Get(slot.Address)
		switch {
		case probed == nil:
			found.Unprobed = true
			found.Silent.Insert(slot.HostPort())
			continue
		case probed.Silence == "" && !probed.Unready:
			found.Answered.Insert(slot.HostPort())
		case !probed.Off:
			found.Silent.Insert(slot.HostPort())
		}
		found.Indirect = found.Indirect || len(probed.Chains) == 0
		for ca, user := range judge.Needs(slot.Slot, probed, current, earlier) {
			found.Users[ca] = found.Users[ca].Union(sets.New(user))
		}
	}
	return found
}
