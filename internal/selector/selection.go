package selector

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// Selection is what a Selector makes of one target.
type Selection struct {
	// Slots are selected and may be written. They are in their live order.
	Slots []target.Slot
	// Denied are asked for by the target's exact name, but fail the access rule.
	Denied []target.Slot
	// Skip is set if something that was asked for takes no bundle.
	Skip *target.Skip
	// Withheld is set if a wildcard or a label selector fits a slot that fails the
	// access rule. That target is not to be named to the tenant.
	Withheld bool
}

// Empty reports whether there is nothing to do or to say about the target.
func (s Selection) Empty() bool {
	return len(s.Slots) == 0 && len(s.Denied) == 0 && s.Skip == nil
}

var terminating = Selection{Skip: &target.Skip{Reason: v1alpha1.TerminatingReason, Message: "it is being deleted"}}

// Select applies the selector and the access rule to a target.
func (s Selector) Select(t *target.Target) Selection {
	if s.reference != (target.Reference{}) {
		if t.Reference() != s.reference || t.DeletionTimestamp != nil {
			return Selection{}
		}
		if len(t.Slots) == 0 && len(t.Versions.Old) > 0 {
			return Selection{Skip: &t.Skip} // its stored versions are still to report
		}
		return Selection{Slots: t.Slots}
	}

	if t.Kind.Keyed {
		return s.selectKey(t)
	}
	// A wildcard or a label selector does not select the targets of other tenants.
	ofOtherTenant := len(t.Slots) > 0 && !slices.ContainsFunc(t.Slots, func(slot target.Slot) bool { return s.Tenant.MayWrite(t, slot) })
	var entries []*entry
	var selection Selection
	for i := range s.entries {
		e := &s.entries[i]
		switch {
		case ofOtherTenant && !e.exact():
			if !selection.Withheld {
				selection.Withheld = e.Service == "" && e.matches(t)
			}
		case e.matches(t):
			entries = append(entries, e)
		}
	}
	if len(entries) == 0 {
		return selection
	}

	for _, slot := range t.Slots {
		var wanted, named bool
		for _, e := range entries {
			if s.matchesSlot(e, slot) {
				wanted, named = true, named || e.exact()
			}
		}
		switch {
		case wanted && s.Tenant.MayWrite(t, slot):
			selection.Slots = append(selection.Slots, slot)
		case named:
			selection.Denied = append(selection.Denied, slot)
		case wanted:
			selection.Withheld = true
		}
	}
	selection.Skip = s.skip(t, entries, len(selection.Slots) > 0)

	if t.DeletionTimestamp != nil && !selection.Empty() {
		return terminating
	}
	return selection
}

// Selects reports whether Select would have the slot among its Slots.
func (s Selector) Selects(t *target.Target, slot target.Slot) bool {
	switch {
	case t.DeletionTimestamp != nil:
		return false
	case s.reference != (target.Reference{}):
		return t.Reference() == s.reference
	case t.Kind.Keyed:
		return len(s.selectKey(t).Slots) > 0
	}
	wanted := slices.ContainsFunc(s.entries, func(e entry) bool { return s.matchesSlot(&e, slot) && e.matches(t) })
	return wanted && s.Tenant.MayWrite(t, slot)
}

func (s Selector) matchesSlot(e *entry, slot target.Slot) bool {
	if !s.matchesService(e, slot) {
		return false
	}
	return len(e.Webhooks) == 0 || slices.Contains(e.Webhooks, slot.Name)
}

func (s Selector) matchesService(e *entry, slot target.Slot) bool {
	return e.Service == "" || slot.Service == types.NamespacedName{Namespace: s.Tenant.Namespace, Name: e.Service}
}

func (e *entry) matches(t *target.Target) bool {
	return e.matchesName(t) && e.labels.Matches(labels.Set(t.Labels))
}

// skip explains why something that the entries ask for takes no bundle. It returns nil if there is nothing to explain.
func (s Selector) skip(t *target.Target, entries []*entry, anySelected bool) *target.Skip {
	if len(t.Slots) == 0 {
		calls := target.Slot{Address: target.Address{Service: t.Skip.Service}}
		if slices.ContainsFunc(entries, func(e *entry) bool { return e.exact() || s.matchesService(e, calls) }) {
			return &t.Skip
		}
		return nil
	}
	if !slices.ContainsFunc(entries, func(e *entry) bool { return len(e.Webhooks) > 0 }) {
		return nil
	}
	var gone []string
	seen := sets.New[string]()
	for _, slot := range t.Slots {
		seen.Insert(slot.Name)
	}
	for _, e := range entries {
		// The webhooks of a wildcard or selector may be spread over its targets.
		mayBeInOtherTargets := anySelected || e.Service != ""
		if !e.exact() && mayBeInOtherTargets {
			continue
		}
		for _, name := range e.Webhooks {
			if !seen.Has(name) {
				seen.Insert(name)
				gone = append(gone, name)
			}
		}
	}
	if len(gone) == 0 {
		return nil
	}
	message := "it has no webhook named " + text.List(gone)
	if anySelected {
		message += "; the other selected webhooks hold the bundle"
	}
	return &target.Skip{Reason: v1alpha1.WebhookNotFoundReason, Message: message}
}
