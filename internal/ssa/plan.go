package ssa

import (
	"slices"
)

// Plan has the decisions for slots of one target, in their live order.
type Plan []Decision

// Writes reports whether the plan changes a value.
func (p Plan) Writes() bool {
	return slices.ContainsFunc(p, func(d Decision) bool { return !d.Write.Empty() })
}

// Disagrees reports whether a slot holds a wrong value, written or not.
func (p Plan) Disagrees() bool {
	return p.Writes() || slices.ContainsFunc(p, func(d Decision) bool { return len(d.YieldTo) > 0 })
}

// Evicts reports whether the plan removes another manager's claim.
func (p Plan) Evicts() bool { return len(p.Evicted()) > 0 }

// Evicted returns the managers whose claims the plan removes.
func (p Plan) Evicted() []string {
	var managers []string
	for _, d := range p {
		for _, manager := range d.Evict {
			managers = appendNew(managers, manager)
		}
	}
	return managers
}

// Displaced returns the managers whose blocking claims go with the values that
// the plan overwrites. A list key, or any other field, outlasts that.
func (p Plan) Displaced() []string {
	var managers []string
	for _, d := range p.writes() {
		for _, claim := range d.Slot.Claims {
			if claim.Blocks && !claim.Key && !claim.Other {
				managers = appendNew(managers, claim.Manager)
			}
		}
	}
	return managers
}

// Done reports whether the plan needs no request.
func (p Plan) Done() bool { return !p.edits() && !p.Evicts() }

// OnlyEvicts reports whether nothing but claims are left to change. Any other edit comes first.
func (p Plan) OnlyEvicts() bool { return !p.edits() && p.Evicts() }

func (p Plan) edits() bool {
	return slices.ContainsFunc(p, func(d Decision) bool { return !d.Write.Empty() || d.Remove || d.changesMark() || d.Tidy })
}

func (p Plan) writes() Plan {
	return slices.DeleteFunc(slices.Clone(p), func(d Decision) bool { return d.Write.Empty() })
}

func appendNew(list []string, s string) []string {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}
