package drift

import (
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
)

// slot is one slot under a tracker, with a clock of its own.
type slot struct {
	Tracker

	now    time.Time
	at     Epoch
	want   bundle.Bundle
	target *target.Target
}

func newSlot() *slot {
	b, _ := bundle.Trusted(testcert.NewCA("ca").PEM())
	d := &slot{now: time.Now(), want: b, target: &target.Target{Kind: target.CRD}}
	d.see(ssa.Decision{})
	return d
}

func (d *slot) see(decision ssa.Decision) ssa.Plan {
	decision.Want = d.want
	d.Tracker = d.Observe(Observation{Epoch: d.at, Target: d.target, Plan: ssa.Plan{decision}, Now: d.now})
	return ssa.Plan{decision}
}

// overwrite lets time pass, overwrites the slot, and returns how long the repair waited.
func (d *slot) overwrite(after time.Duration, claims ...ownership.Claim) time.Duration {
	d.now = d.now.Add(after)
	decision := ssa.Decision{Slot: target.Slot{Owners: ownership.Owners{Claims: claims}}, Write: d.want}
	plan := d.see(decision)
	wait := max(d.NotBefore(plan).Sub(d.now), 0)
	d.now = d.now.Add(wait)
	d.see(decision)
	d.Tracker = d.Stepped(plan, d.now)
	d.see(ssa.Decision{})
	return wait
}

func (d *slot) contested() bool { return d.Contested(d.at) }

func (d *slot) contestedAfter(wait time.Duration) bool {
	d.now = d.now.Add(wait)
	d.see(ssa.Decision{})
	return d.contested()
}

func TestTheThirdOverwriteWithinAnHourIsAConflict(t *testing.T) {
	g, d := NewWithT(t), newSlot()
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

func TestTheDeployersFirstOverwriteIsAConflict(t *testing.T) {
	g, d := NewWithT(t), newSlot()
	g.Expect(d.overwrite(0, ownership.Claim{Manager: "git", Bundle: true, Deployer: true})).To(BeZero())
	g.Expect(d.contested()).To(BeTrue())

	d.overwrite(time.Minute)
	g.Expect(d.Conflict(d.target).Message).To(ContainSubstring(`deployer "git"`), "a wipe does not clear the placeholder of blame")
	g.Expect(d.contestedAfter(time.Hour)).To(BeFalse())
}

func TestANewSpecOrARequestEndsAConflict(t *testing.T) {
	for _, change := range []func(*Epoch){func(e *Epoch) { e.Generation++ }, func(e *Epoch) { e.Request = "now" }} {
		g, d := NewWithT(t), newSlot()
		for range 8 {
			d.overwrite(0)
		}
		change(&d.at)
		g.Expect(d.contestedAfter(0)).To(BeFalse())
		g.Expect(d.overwrite(0)).To(BeZero())
	}
}

func TestRepairsStayCheap(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(5, 6))
	for range 200 {
		d := newSlot()
		start, inFirstMinute := d.now, 0
		reaction := time.Duration(random.Int64N(int64(lasting)))
		for range 40 {
			g.Expect(d.overwrite(reaction) + reaction).To(BeNumerically("<", 30*time.Second))
			if d.now.Sub(start) <= time.Minute {
				inFirstMinute++
			}
		}
		g.Expect(inFirstMinute).To(BeNumerically("<=", 12))
	}
}

func TestAnOverwriteOfARepairThatLastedNeverWaits(t *testing.T) {
	g, random, d := NewWithT(t), rand.New(rand.NewPCG(13, 14)), newSlot()
	waited := 0
	for range 2000 {
		if random.IntN(4) > 0 {
			waited += int(min(d.overwrite(0), 1))
			continue
		}
		g.Expect(d.overwrite(lasting + time.Duration(random.Int64N(int64(10*time.Second))))).To(BeZero())
		g.Expect(d.HoldsBack()).To(BeFalse())
	}
	g.Expect(waited).To(BeNumerically(">", 100), "the others do")
}

func TestHoldingBackEndsOnlyWithARepairThatLasts(t *testing.T) {
	g, d := NewWithT(t), newSlot()
	for range quickRepairs {
		d.overwrite(0)
		g.Expect(d.HoldsBack()).To(BeFalse())
	}
	for range 5 {
		d.overwrite(lasting / 2)
		g.Expect(d.HoldsBack()).To(BeTrue(), "also just after a repair")
	}
	d.now = d.Deadline()
	d.see(ssa.Decision{})
	g.Expect(d.HoldsBack()).To(BeFalse())
}

func TestAClaimThatKeepsReturningHoldsBackNoValue(t *testing.T) {
	g, d := NewWithT(t), newSlot()
	claimed := ssa.Decision{Evict: []string{"injector"}}
	for range 8 {
		plan := d.see(claimed)
		d.Tracker = d.Stepped(plan, d.now)
	}
	plan := d.see(claimed)
	g.Expect(d.NotBefore(plan)).To(BeTemporally(">", d.now))
	g.Expect(d.overwrite(0)).To(BeZero())
}

func TestANewBundleNeverWaitsForARepair(t *testing.T) {
	g, d := NewWithT(t), newSlot()
	for range 8 {
		d.overwrite(0)
	}
	repair := d.see(ssa.Decision{Write: d.want})
	g.Expect(d.NotBefore(repair)).To(BeTemporally(">", d.now))

	d.want, _ = bundle.Trusted(testcert.NewCA("next").PEM())
	rotation := d.see(ssa.Decision{Write: d.want})
	g.Expect(d.NotBefore(rotation)).To(BeZero())
}

func TestAnInjectorThatIsStillAskedForIsEvictedByABackOff(t *testing.T) {
	claimed := ssa.Decision{Evict: []string{"cainjector"}}
	// evict returns how long the eviction waited.
	evict := func(d *slot) time.Duration {
		plan := d.see(claimed)
		wait := max(d.NotBefore(plan).Sub(d.now), 0)
		d.now = d.now.Add(wait)
		d.see(claimed)
		d.Tracker = d.Stepped(plan, d.now)
		d.see(ssa.Decision{})
		return wait
	}
	running := func(g Gomega) *slot {
		d := newSlot()
		d.target.Annotations = map[string]string{target.InjectFromSecret: "a/b"}
		g.Expect(evict(d)).To(BeZero())
		for _, seconds := range []time.Duration{4, 8, 16, 29, 29} {
			d.now = d.now.Add(2 * time.Second) // so slow that each eviction counts as lasting
			g.Expect(evict(d)).To(Equal((seconds - 2) * time.Second))
			g.Expect(d.contested()).To(BeTrue())
			g.Expect(d.Conflict(d.target).Reason).To(Equal(v1alpha1.InjectorRunningReason))
		}
		return d
	}

	t.Run("until it is stopped", func(t *testing.T) {
		g := NewWithT(t)
		d := running(g)
		g.Expect(d.Deadline()).To(Equal(d.now.Add(InjectorMemory)))
		g.Expect(d.contestedAfter(InjectorMemory - time.Second)).To(BeTrue())
		g.Expect(d.contestedAfter(time.Second)).To(BeFalse())
	})
	t.Run("until its annotation goes", func(t *testing.T) {
		g := NewWithT(t)
		d := running(g)
		d.target.Annotations = nil
		g.Expect(evict(d)).To(BeZero())
		g.Expect(d.contested()).To(BeFalse())
	})
}
