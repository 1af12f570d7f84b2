package controllers

import (
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/testcert"
)

// duel plays a contest over one slot, by a clock of its own.
type duel struct {
	contest

	now    time.Time
	res    *resolution
	want   bundle.Bundle
	target *target.Target
}

func newDuel() *duel {
	b, _ := bundle.Trusted(testcert.NewCA("ca").PEM())
	d := &duel{now: time.Now(), res: &resolution{}, want: b, target: &target.Target{Kind: target.CRD}}
	d.see(ssa.Decision{})
	return d
}

func (d *duel) see(decision ssa.Decision) {
	decision.Want = d.want
	d.contest = d.observe(d.target, ssa.Plan{decision}, d.res, d.now)
}

// overwrite lets time pass, overwrites the slot, and returns how long the repair waited.
func (d *duel) overwrite(after time.Duration, claims ...target.Claim) time.Duration {
	d.now = d.now.Add(after)
	decision := ssa.Decision{Slot: target.Slot{Claims: claims}, Write: d.want}
	d.see(decision)
	wait := max(d.nextRepair().Sub(d.now), 0)
	d.now = d.now.Add(wait)
	d.see(decision)
	d.contest = d.wrote(ssa.Plan{decision}, d.now)
	d.see(ssa.Decision{})
	return wait
}

func (d *duel) contestedAfter(wait time.Duration) bool {
	d.now = d.now.Add(wait)
	d.see(ssa.Decision{})
	return d.contested()
}

func TestTheThirdOverwriteWithinAnHourIsAContest(t *testing.T) {
	g, d := NewWithT(t), newDuel()
	for range 5 {
		g.Expect(d.overwrite(31 * time.Minute)).To(BeZero())
		g.Expect(d.contested()).To(BeFalse())
	}
	d.overwrite(time.Minute)
	g.Expect(d.contested()).To(BeTrue())

	d.overwrite(59 * time.Minute)
	g.Expect(d.contestedAfter(59 * time.Minute)).To(BeTrue())
	g.Expect(d.contestedAfter(time.Minute)).To(BeFalse(), "an hour after the last one")
}

func TestTheDeployersFirstOverwriteIsAContest(t *testing.T) {
	g, d := NewWithT(t), newDuel()
	g.Expect(d.overwrite(0, target.Claim{Manager: "git", Bundle: true, Deployer: true})).To(BeZero())
	g.Expect(d.contested()).To(BeTrue())

	d.overwrite(time.Minute)
	g.Expect(d.rival.manager).To(Equal("git"), "a wipe does not clear the placeholder of blame")
	g.Expect(d.contestedAfter(time.Hour)).To(BeFalse())
}

func TestANewSpecOrARequestEndsAContest(t *testing.T) {
	for _, change := range []func(*resolution){func(r *resolution) { r.generation++ }, func(r *resolution) { r.request = "now" }} {
		g, d := NewWithT(t), newDuel()
		for range 8 {
			d.overwrite(0)
		}
		change(d.res)
		g.Expect(d.contestedAfter(0)).To(BeFalse())
		g.Expect(d.overwrite(0)).To(BeZero())
	}
}

func TestAFightStaysCheap(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(5, 6))
	for range 200 {
		d := newDuel()
		start, inFirstMinute := d.now, 0
		reaction := time.Duration(random.Int64N(int64(2 * time.Second)))
		for range 40 {
			g.Expect(d.overwrite(reaction) + reaction).To(BeNumerically("<", 30*time.Second))
			if d.now.Sub(start) <= time.Minute {
				inFirstMinute++
			}
		}
		g.Expect(inFirstMinute).To(BeNumerically("<=", 12))
	}
}

func TestDoubled(t *testing.T) {
	g := NewWithT(t)
	g.Expect(doubled(time.Second, 3, time.Minute)).To(Equal(8 * time.Second))
	g.Expect(doubled(time.Second, 1000, time.Minute)).To(Equal(time.Minute))
}
