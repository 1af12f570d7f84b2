package status

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/text"
)

// unserved names the slots that have an injection's mark, and that nothing serves.
type unserved struct {
	// moved have moved to the services.
	moved    []string
	services sets.Set[string]
	// waiting have moved to a URL whose server has not answered.
	waiting []string
	// withdrawn hold a CA that the injection has withdrawn from the slots that it serves.
	withdrawn []string
}

// addUnserved also has the calls of the moved slots verified, unless their server is another tenant's.
func (s snapshot) addUnserved(sum *summary, a state.Assignment) {
	for _, slot := range a.Moved() {
		sum.unserved.moved = append(sum.unserved.moved, a.Target.NameOf(slot))
		sum.unserved.services.Insert(slot.Service.String())
		if s.injection.Selector.Tenant.MayWrite(a.Target, slot) {
			sum.Calls = append(sum.Calls, Call{Target: a.Target, Slot: slot})
		}
	}
	current := s.reading.State.Bundle()
	for _, slot := range a.Unserved {
		if !slot.Intact() {
			continue
		}
		if slot.Moved() && slot.Host != "" && len(slot.Claimants()) == 0 {
			sum.unserved.waiting = append(sum.unserved.waiting, a.Target.NameOf(slot))
		}
		held, _ := bundle.Trusted(slot.Value())
		if s.reading.State.WithdrawsAtOnce() && !current.Empty() && !current.Includes(held) {
			sum.unserved.withdrawn = append(sum.unserved.withdrawn, a.Target.NameOf(slot))
		}
	}
}

func (l unserved) warnings() (warnings []string) {
	add := func(names []string, format string) {
		if len(names) > 0 {
			slices.Sort(names)
			warnings = append(warnings, fmt.Sprintf(format, text.Count(len(names), "slot"))+": "+text.List(names))
		}
	}
	add(l.withdrawn, "a withdrawn CA is still trusted by %s that this CAInjection no longer serves; select each slot again, or replace its caBundle")
	services := strings.ReplaceAll(text.List(sets.List(l.services)), "%", "%%")
	add(l.moved, "nothing updates the bundle of %s that moved to Service "+services+"; select the Service in spec.targets, or in a CAInjection in the Service's namespace")
	add(l.waiting, "the bundle stays in %s that moved to a url, until that server answers a probe; if cagraft cannot reach the server, remove the caBundle by hand")
	return warnings
}
