package controllers

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// contestMemory is how long an overwrite counts.
	contestMemory = time.Hour
	// contestedAt is the number of overwrites that makes a contest.
	contestedAt = 3
	// After that many repairs, the pause between two doubles from a second.
	maxRepairPause = 30 * time.Second
	// replicaLag is how long after a change of the sources another replica may
	// still write the previous bundle.
	replicaLag = 2 * time.Second
)

// contest tracks another writer's changes to the slots that an injection has
// settled. Its methods are pure, and return the next state.
type contest struct {
	epoch epoch
	// settled has, for each slot, the bundle that it was last known to hold.
	settled map[string]string
	// evicted has each claim that was removed from a slot.
	evicted []eviction

	// open is set from an overwrite until its repair.
	open bool
	// openedByDeployer is set while the open overwrite is a placeholder.
	openedByDeployer bool

	overwrites []time.Time
	rival      rival
	repairs    int
	lastRepair time.Time
}

// epoch changes whenever a contest is to be forgotten.
type epoch struct {
	version
	request string
	target  types.UID
}

type eviction struct{ slot, manager string }

// rival is what is known of the last overwriter.
type rival struct {
	// manager is empty if it left no trace.
	manager  string
	deployer bool
	// annotated is set if it took its claim back from a target that still asks
	// cainjector for that.
	annotated bool
}

// observe takes in the target as it is now.
func (c contest) observe(t *target.Target, plan ssa.Plan, res *resolution, now time.Time) contest {
	current := epoch{res.version, res.request, t.UID}
	if c.epoch != current {
		c = contest{epoch: current}
	}
	if c.causeGone(t, plan) || len(c.overwrites) > 0 && !now.Before(c.expiry()) {
		c = contest{epoch: current, settled: c.settled}
	}
	if now.Sub(c.lastRepair) > contestMemory {
		c.repairs = 0
	}

	wasOpen := c.open
	c.open, c.openedByDeployer = false, false
	settled := make(map[string]string, len(plan))
	for _, d := range plan {
		want := d.Want.PEM()
		wrong := !d.Write.Empty() || len(d.YieldTo) > 0
		overwritten := wrong && c.settled[d.Slot.Name] == want
		if !wrong || overwritten {
			settled[d.Slot.Name] = want
		}
		returned := slices.IndexFunc(d.Evict, func(m string) bool { return slices.Contains(c.evicted, eviction{d.Slot.Name, m}) })
		if !overwritten && returned < 0 || c.open {
			continue
		}

		who := writerOf(d.Slot)
		c.open, c.openedByDeployer = true, who.deployer
		if returned >= 0 {
			who = rival{manager: d.Evict[returned]}
		}
		who.annotated = slices.Contains(d.Evict, who.manager) && t.InjectorAnnotation() != ""
		maybeReplica := who.manager == "" && d.Slot.Value() != "" && res.inFlux(now)
		if !wasOpen && !maybeReplica {
			c = c.count(who, now)
		}
	}
	c.settled = settled
	return c
}

func writerOf(slot target.Slot) rival {
	for _, claim := range slot.Claims {
		if claim.Bundle && claim.Manager != ssa.FieldManager {
			return rival{manager: claim.Manager, deployer: claim.Deployer}
		}
	}
	return rival{}
}

func (c contest) count(who rival, now time.Time) contest {
	// A placeholder stays the explanation when someone else meddles too.
	if who.deployer || who.annotated || !c.rival.deployer && !c.rival.annotated {
		c.rival = who
	}
	recent := slices.Clone(c.overwrites)
	if len(recent) < contestedAt { // once a contest, each overwrite prolongs it
		recent = slices.DeleteFunc(recent, func(at time.Time) bool { return now.Sub(at) >= contestMemory })
	}
	recent = append(recent, now)
	c.overwrites = recent[max(0, len(recent)-contestedAt):]
	return c
}

func (c contest) causeGone(t *target.Target, plan ssa.Plan) bool {
	if c.rival.annotated {
		return t.InjectorAnnotation() == ""
	}
	// Only a placeholder that we have not overwritten can be seen to go.
	return c.openedByDeployer && !slices.ContainsFunc(plan, func(d ssa.Decision) bool { return writerOf(d.Slot).deployer })
}

// wrote takes in that the plan's values were written.
func (c contest) wrote(plan ssa.Plan, now time.Time) contest {
	c.settled = maps.Clone(c.settled)
	for _, d := range plan {
		if !d.Write.Empty() {
			c.settled[d.Slot.Name] = d.Write.PEM()
		}
	}
	// What remains to evict is the rest of this repair, and no new overwrite.
	c.evicted = slices.DeleteFunc(slices.Clone(c.evicted), func(e eviction) bool {
		return !c.rival.annotated && slices.ContainsFunc(plan, func(d ssa.Decision) bool { return slices.Contains(d.Evict, e.manager) })
	})
	return c.repaired(now)
}

// cleared takes in that the plan's claims were removed.
func (c contest) cleared(plan ssa.Plan, now time.Time) contest {
	c.evicted = slices.Clone(c.evicted)
	for _, d := range plan {
		for _, manager := range d.Evict {
			if e := (eviction{d.Slot.Name, manager}); !slices.Contains(c.evicted, e) {
				c.evicted = append(c.evicted, e)
			}
		}
	}
	return c.repaired(now)
}

func (c contest) repaired(now time.Time) contest {
	if c.open {
		c.open, c.openedByDeployer, c.lastRepair = false, false, now
		c.repairs++
	}
	return c
}

// settles reports whether the plan writes only what the slots held before.
func (c contest) settles(plan ssa.Plan) bool {
	return !slices.ContainsFunc(plan, func(d ssa.Decision) bool {
		return !d.Write.Empty() && c.settled[d.Slot.Name] != d.Write.PEM()
	})
}

// futile reports whether the plan only removes a claim that will come back.
func (c contest) futile(plan ssa.Plan) bool {
	return c.rival.annotated && !plan.Writes() && slices.Equal(plan.Evicted(), []string{c.rival.manager})
}

// nextRepair is the earliest time for a repair.
func (c contest) nextRepair() time.Time {
	if c.repairs < contestedAt {
		return time.Time{}
	}
	// A second is left for the repair itself.
	return c.lastRepair.Add(doubled(time.Second, c.repairs-contestedAt, maxRepairPause-time.Second))
}

func (c contest) contested() bool {
	// A placeholder in Git comes back only once an interval, so once is enough.
	return len(c.overwrites) >= contestedAt || c.rival.deployer || c.rival.annotated
}

// expiry is when the contest is forgotten, unless the rival writes again.
func (c contest) expiry() time.Time {
	if len(c.overwrites) == 0 {
		return time.Time{}
	}
	return c.overwrites[len(c.overwrites)-1].Add(contestMemory)
}
