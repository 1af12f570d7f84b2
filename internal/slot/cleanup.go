package slot

import (
	"cmp"
	"slices"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// Cleanup has the inputs for deciding about the marks that the function Decide does not write.
type Cleanup struct {
	Self state.Installation
	state.View
	// Injection returns the injection that a mark names, or nil.
	Injection func(state.Key) *state.Injection
	// HasRead reports whether an injection has read its sources.
	HasRead func(*state.Injection) bool
	// Verdicts has what a probe has found for each of the slots AtURLs, by the slot's Call.
	Verdicts map[target.Call]Verdict
}

// Verdict is what a probe says of a bundle that cagraft has left in a slot which calls a URL.
type Verdict int

// The verdicts.
const (
	// Unreachable means that the server has not answered yet.
	Unreachable Verdict = iota
	// Needed means that the bundle verifies the server's certificate, or was meant for that server.
	Needed
	// Unneeded means that the API server's own roots must verify the server.
	Unneeded
)

// Decide returns the plan that releases the slots which nothing serves any more, and ends the guard where nothing wants it.
func (c Cleanup) Decide() (plan ssa.Plan) {
	orphans := c.Target.Marks.BySlot()
	for _, slot := range c.Target.Slots {
		delete(orphans, slot.Name)
		mark, d := c.decide(c.withLostMark(slot))
		d.Slot = slot
		if mark != slot.Mark {
			d.Mark, d.Unmark = mark, !mark.Exists()
		}
		plan = append(plan, d)
	}
	for name, mark := range orphans {
		if mark.Installation == c.Self.Name {
			plan = append(plan, ssa.Decision{Slot: target.Slot{Name: name}, Unmark: true})
		}
	}
	// Another installation may be about to hand the annotation to the deployer.
	others := slices.ContainsFunc(c.Target.Slots, func(s target.Slot) bool { return s.Mark.Exists() && s.Mark.Installation != c.Self.Name })
	return append(plan, ssa.Decision{Tidy: !others && c.Target.Overriding(nil) != c.Target.Overridden})
}

// withLostMark restores the mark of a slot that is no longer served. The commit that deselected the slot may also
// have pruned its mark.
func (c Cleanup) withLostMark(slot target.Slot) target.Slot {
	lost := c.Former[slot.Name].Mark
	if !slot.Mark.Exists() && c.Winners[slot.Name] == nil && lost.Installation == c.Self.Name {
		slot.Mark = lost
	}
	return slot
}

// decide returns the mark that a slot is to have, and what is to become of its value.
func (c Cleanup) decide(slot target.Slot) (target.Mark, ssa.Decision) {
	mark, winner := slot.Mark, c.Winners[slot.Name]
	switch {
	case mark.Installation != c.Self.Name:
		return mark, ssa.Decision{}
	case winner != nil:
		// A new winner first gets to read its sources, so that it can replace the mark.
		replaced := mark.InjectedBy != winner.Key.InjectedBy() && c.HasRead(winner)
		staysGuarded := c.Self.Guard && winner.Guards() && !replaced
		if mark.State == target.Guarded && !staysGuarded {
			mark.State = target.Unguarded
		}
		return mark, ssa.Decision{}
	case mark.Deployer != "":
		return target.Mark{}, ssa.Decision{} // the bundle is an operator's
	case c.awaitsVerdict(slot) && c.Verdicts[slot.Call()] == Unneeded:
		return target.Mark{}, ssa.Decision{Remove: true}
	case slot.Moved():
		return c.afterMove(slot), ssa.Decision{}
	case c.awaitsVerdict(slot) && c.Verdicts[slot.Call()] == Unreachable:
		mark.State = target.Unguarded
		return mark, ssa.Decision{}
	case mark.State != target.Released:
		return c.release(slot)
	case slot.Intact():
		return mark, ssa.Decision{}
	}
	return target.Mark{}, ssa.Decision{}
}

// release leaves a slot with cagraft's bundle and its deployer's CA. Calls then pass with either certificate until the next deploy.
func (c Cleanup) release(slot target.Slot) (target.Mark, ssa.Decision) {
	missing, former := slot.OverriddenCAs(), c.Former[slot.Name]
	switch {
	case slot.Intact():
	// The commit overwrote the bundle, and cagraft did not repair it before the slot was released.
	case slot.Deployed() && former.Intact() && former.Server() == slot.Server():
		missing = held(former)
	default:
		return target.Mark{}, ssa.Decision{}
	}
	var d ssa.Decision
	if !held(slot).Includes(missing) {
		d.Write = held(slot).With(missing.Certificates(), bundle.MaxSize)
	}
	mark := slot.Mark
	mark.Server, mark.Bundle, mark.State = slot.Server(), target.Digest(cmp.Or(d.Write.PEM(), slot.Value())), target.Released
	return mark, d
}

// afterMove keeps the mark of a slot that has moved, so that a status can name it, until someone gives it a CA for its new server.
func (c Cleanup) afterMove(slot target.Slot) target.Mark {
	mark := slot.Mark
	// The placeholder or dummy CA that the manifest had before is no CA for the new server.
	lacksCA := slot.Service.Name != "" && slot.OverriddenCAs().Includes(held(slot))
	switch {
	case c.awaitsVerdict(slot) && c.Verdicts[slot.Call()] == Needed:
		mark.Server, mark.State = slot.Server(), target.Released
	case !slot.Intact() && !lacksCA:
		return target.Mark{}
	case mark.State == target.Guarded:
		mark.State = target.Unguarded
	}
	return mark
}

// AtURLs returns the slots that call a URL whose server must be probed. Their manifest has no caBundle, so it relies
// on the API server's own roots, and a leftover bundle would replace those roots.
func (c Cleanup) AtURLs() (slots []target.Slot) {
	for _, slot := range c.Target.Slots {
		if slot := c.withLostMark(slot); c.awaitsVerdict(slot) {
			slots = append(slots, slot)
		}
	}
	return slots
}

func (c Cleanup) awaitsVerdict(slot target.Slot) bool {
	mark := slot.Mark
	if slot.Host == "" || c.Winners[slot.Name] != nil || mark.Installation != c.Self.Name || mark.Deployer != "" {
		return false
	}
	if in := c.Injection(state.ParseKey(mark.InjectedBy)); in != nil && in.Suspended {
		return false
	}
	if !slot.Intact() || len(slot.Claimants()) > 0 {
		return false
	}
	// The same commit may have moved a slot while it was still selected.
	justReleased := mark.State != target.Released && !slot.Overrides()
	return slot.Moved() || justReleased
}
