package selector

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"cagraft.dev/cagraft/internal/target"
)

// maxNewWebhooks bounds the names in one mark, since all annotations of an
// object share 256 KiB.
const maxNewWebhooks = 16

// NewWebhooks returns the names under which the selector would select a further
// webhook that calls the same Service as the slot. "*" stands for any.
func (s Selector) NewWebhooks(t *target.Target, slot target.Slot) []string {
	if t.Kind.List == "" || slot.Service.Name == "" {
		return nil
	}
	if s.reference != (target.Reference{}) {
		return []string{"*"}
	}
	var names []string
	for i := range s.entries {
		if e := &s.entries[i]; e.matches(t) && s.matchesService(e, slot) {
			if len(e.Webhooks) == 0 {
				return []string{"*"}
			}
			names = append(names, e.Webhooks...)
		}
	}
	// No webhook can have any other name, which could also forge a mark.
	names = slices.DeleteFunc(names, func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 })
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > maxNewWebhooks {
		names = slices.DeleteFunc(names, func(name string) bool {
			return slices.ContainsFunc(t.Slots, func(slot target.Slot) bool { return slot.Name == name })
		})
	}
	return names[:min(len(names), maxNewWebhooks)]
}
