package status

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/text"
)

// addStrays names the slots that have moved to a Service which the injection does not select, and has their calls judged.
func (s snapshot) addStrays(sum *summary) {
	if len(s.strays) == 0 {
		return
	}
	var names []string
	services := sets.New[string]()
	for _, stray := range s.strays {
		names = append(names, stray.Target.NameOf(stray.Slot))
		services.Insert(stray.Service.String())
		if !stray.Foreign {
			sum.Calls = append(sum.Calls, Call{Target: stray.Target, Slot: stray.Slot})
		}
	}
	sum.Warnings = slices.Insert(sum.Warnings, 0, fmt.Sprintf(
		"nothing keeps up the bundle of %s that moved to Service %s; select that in spec.targets, or in a CAInjection of its namespace: %s",
		text.Count(len(names), "slot"), text.List(sets.List(services)), text.List(names)))
}
