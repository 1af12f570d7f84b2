// Package drift tracks other writers' changes to the slots that an injection
// has settled, and paces the repairs. All of it is pure.
package drift

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// Memory is how long an overwrite counts.
	Memory = time.Hour
	// InjectorMemory is how long cainjector must go without taking its claim back before it counts as stopped.
	InjectorMemory = 30 * time.Second
	// contestedAt is the number of overwrites that makes a conflict.
	contestedAt = 3
)

// Tracker follows one injection on one target. Its methods return the next
// state, and leave the receiver alone. The zero value has seen nothing.
type Tracker struct {
	epoch Epoch
	// settled has, for each slot, the bundle that it was last known to hold.
	settled map[string]string
	// marked has the slots that were last known to have their mark.
	marked sets.Set[string]
	// evicted has each claim that was removed from a slot.
	evicted []eviction

	// drifted is set from an overwrite until its repair.
	drifted bool
	// byDeployer is set while that overwrite is a placeholder.
	byDeployer bool

	// harmless is copied from the last Observation.
	harmless    bool
	overwrites  []time.Time
	conflicting conflictingManager
	// A conflict over claims or marks must not hold back the repair of a value.
	values, metadata pacer
	// retries counts the evictions of an injector whose annotation is still on the target. lastStep is the time of the
	// last write or eviction.
	retries  int
	lastStep time.Time
}

// Epoch changes whenever all drift is to be forgotten.
type Epoch struct {
	Injection  types.UID
	Generation int64
	// Request is the value of Flux's reconcile annotation.
	Request string
	Target  types.UID
}

type eviction struct{ slot, manager string }

// Observation is a target as it is now.
type Observation struct {
	Epoch  Epoch
	Target *target.Target
	Plan   ssa.Plan
	// RecentlyChanged is set while another replica may want another bundle.
	RecentlyChanged bool
	// Harmless is set if the admission policy keeps the claims that the plan evicts from blocking upgrades.
	Harmless bool
	Now      time.Time
}

// Observe returns the tracker after it has seen the present state of the target.
func (d Tracker) Observe(o Observation) Tracker {
	if d.epoch != o.Epoch {
		d = Tracker{epoch: o.Epoch}
	}
	expiry := d.expiry()
	expired := !expiry.IsZero() && !o.Now.Before(expiry)
	if expired || d.causeGone(o) {
		d = Tracker{epoch: o.Epoch, settled: d.settled, marked: d.marked}
	}

	counted := d.drifted
	d.drifted, d.byDeployer = false, false
	settled, marked := make(map[string]string, len(o.Plan)), sets.New[string]()
	// A new bundle takes the place of a repair that waits.
	valuesDue, metadataDue := d.values.due && o.Plan.Writes(), false
	for _, decision := range o.Plan {
		slot, want := decision.Slot, decision.Want.PEM()
		wrong := !decision.Write.Empty() || len(decision.YieldTo) > 0
		overwritten := wrong && d.settled[slot.Name] == want
		if !wrong || overwritten {
			settled[slot.Name] = want
		}
		returned := slices.IndexFunc(decision.Evict, func(m string) bool { return slices.Contains(d.evicted, eviction{slot.Name, m}) })
		// A mark that changes with its bundle was not taken away.
		unmarked := decision.Mark.Exists() && !wrong && d.marked.Has(slot.Name)
		hasMark := !decision.Mark.Exists() && slot.Mark.Exists()
		if hasMark || unmarked {
			marked.Insert(slot.Name)
		}
		valuesDue = valuesDue || overwritten
		metadataDue = metadataDue || returned >= 0 || unmarked
		undone, alreadyBlamed := overwritten || returned >= 0, d.drifted
		if !undone || alreadyBlamed {
			continue
		}

		who := writerOf(o.Target, slot)
		d.drifted, d.byDeployer = true, who.deployer
		if returned >= 0 {
			who = conflictingManager{name: decision.Evict[returned], injects: decision.Want.Empty() || decision.Restores}
		}
		who.annotated = slices.Contains(decision.Evict, who.name) && o.Target.InjectorAnnotation() != ""
		maybeReplica := who.name == "" && slot.Value() != "" && o.RecentlyChanged
		if !counted && !maybeReplica {
			d = d.count(who, o.Now)
		}
	}
	d.settled, d.marked, d.harmless = settled, marked, o.Harmless
	d.values, d.metadata = d.values.observe(valuesDue, o.Now), d.metadata.observe(metadataDue, o.Now)
	return d
}

func (d Tracker) count(who conflictingManager, now time.Time) Tracker {
	// A placeholder stays the explanation when someone else meddles too.
	if who.persistent() || !d.conflicting.persistent() {
		d.conflicting = who
	}
	recent := slices.Clone(d.overwrites)
	if len(recent) < contestedAt { // once it is a conflict, each overwrite prolongs it
		recent = slices.DeleteFunc(recent, func(at time.Time) bool { return now.Sub(at) >= Memory })
	}
	recent = append(recent, now)
	d.overwrites = recent[max(0, len(recent)-contestedAt):]
	return d
}

func (d Tracker) causeGone(o Observation) bool {
	if d.conflicting.annotated {
		return o.Target.InjectorAnnotation() == ""
	}
	// Only a placeholder that we have not overwritten can be seen to go.
	return d.byDeployer && !slices.ContainsFunc(o.Plan, func(decision ssa.Decision) bool { return writerOf(o.Target, decision.Slot).deployer })
}

// Stepped returns the tracker after cagraft has carried out one step of a plan.
func (d Tracker) Stepped(plan ssa.Plan, now time.Time) Tracker {
	wrote, evicted := plan.Writes(), plan.OnlyEvicts()
	d.settled, d.marked, d.evicted = maps.Clone(d.settled), d.marked.Clone(), slices.Clone(d.evicted)
	for _, decision := range plan {
		if !decision.Write.Empty() {
			d.settled[decision.Slot.Name] = decision.Write.PEM()
		}
		if decision.Mark.Exists() {
			d.marked.Insert(decision.Slot.Name)
		}
		for _, manager := range decision.Evict {
			e := eviction{decision.Slot.Name, manager}
			switch {
			case evicted && !slices.Contains(d.evicted, e):
				d.evicted = append(d.evicted, e)
			case wrote && !d.conflicting.annotated:
				// What remains to evict is the rest of this repair, and no new overwrite.
				d.evicted = slices.DeleteFunc(d.evicted, func(e eviction) bool { return e.manager == manager })
			}
		}
	}
	if wrote {
		d.values = d.values.stepped(now)
	} else {
		d.metadata = d.metadata.stepped(now)
	}
	if wrote || evicted {
		d.drifted, d.byDeployer, d.lastStep = false, false, now
	}
	if evicted && d.conflicting.annotated {
		d.retries++
	}
	return d
}

// Drifted reports whether an overwrite still needs to be repaired.
func (d Tracker) Drifted() bool { return d.drifted }

// onlyRepairs reports whether the plan writes only what the slots held before.
func (d Tracker) onlyRepairs(plan ssa.Plan) bool {
	return !slices.ContainsFunc(plan, func(decision ssa.Decision) bool {
		return !decision.Write.Empty() && d.settled[decision.Slot.Name] != decision.Write.PEM()
	})
}

// onlyEvictsInjector reports whether the plan only removes a claim that is likely to come back.
func (d Tracker) onlyEvictsInjector(plan ssa.Plan) bool {
	return d.conflicting.annotated && plan.OnlyEvicts() && slices.Equal(plan.Evicted(), []string{d.conflicting.name})
}

// NotBefore is the earliest time for a plan. Only repairs ever wait.
func (d Tracker) NotBefore(plan ssa.Plan) time.Time {
	switch {
	// Only a further eviction could show that the injector has stopped, and that can wait.
	case d.onlyEvictsInjector(plan) && d.harmless:
		return d.expiry()
	// However slowly the injector comes back, it does so until it is stopped.
	case d.onlyEvictsInjector(plan):
		return d.lastStep.Add(pause(firstRetry, d.retries))
	case !plan.Writes():
		return d.metadata.notBefore()
	case d.onlyRepairs(plan):
		return d.values.notBefore()
	}
	return time.Time{}
}

// HoldsBack reports whether repairs of a value are undone at once, and have to
// wait. It stays true between them, until one has lasted.
func (d Tracker) HoldsBack() bool { return d.values.holdsBack() }

// Deadline is when time alone next changes the state, or zero if it never does.
func (d Tracker) Deadline() time.Time {
	if d.values.holdsBack() && !d.values.due {
		return d.values.last.Add(lasting)
	}
	return d.expiry()
}

// Contested reports whether the drift of an epoch amounts to a conflict.
func (d Tracker) Contested(epoch Epoch) bool {
	if d.epoch != epoch {
		return false
	}
	return len(d.overwrites) >= contestedAt || d.conflicting.persistent()
}

// expiry returns when the overwrites are forgotten if no more happen. It is zero if there were none.
func (d Tracker) expiry() time.Time {
	switch {
	case len(d.overwrites) == 0:
		return time.Time{}
	case d.conflicting.annotated && !d.drifted:
		return d.lastStep.Add(InjectorMemory)
	}
	return d.overwrites[len(d.overwrites)-1].Add(Memory)
}
