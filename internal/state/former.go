package state

import (
	"maps"
	"time"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
)

// formerFor is how long a CAInjection may come after the deploy that took a CA out of Git.
const formerFor = 10 * time.Minute

// former is a CA that a deployer had in a slot until a moment ago. Its server may still use it.
type former struct {
	value string
	until time.Time
}

// formerValues carries those of the known version over to the next.
func formerValues(known version, next *target.Target, now time.Time) map[string]former {
	values := maps.Clone(known.former)
	maps.DeleteFunc(values, func(_ string, f former) bool { return now.After(f.until) })
	if known.target == nil {
		return values
	}
	for _, old := range known.target.Slots {
		if !old.Deployed() || len(old.Marks) > 0 {
			continue
		}
		slot, _ := next.Slot(old.Name)
		if slot.Value() == old.Value() || slot.Address != old.Address || !bundle.Usable(old.Value()) || values[old.Name].value != "" {
			continue
		}
		if values == nil {
			values = map[string]former{}
		}
		values[old.Name] = former{old.Value(), now.Add(formerFor)}
	}
	return values
}

// Former returns the CA that a slot's deployer has taken out of it just now, if any.
func (s *Store) Former(ref target.Ref, slot string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if f := s.versionOf(ref).former[slot]; s.clock.Now().Before(f.until) {
		return f.value
	}
	return ""
}
