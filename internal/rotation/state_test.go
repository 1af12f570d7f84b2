package rotation

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/equality"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/testcert"
)

func bundleOf(pems ...string) bundle.Bundle {
	b, _ := bundle.Trusted(strings.Join(pems, ""))
	return b
}

func slot(t *testing.T, name string, pems ...string) Slot {
	t.Helper()
	u := target.APIService.New()
	u.Object["spec"] = map[string]any{"service": map[string]any{}, "caBundle": base64.StdEncoding.EncodeToString([]byte(strings.Join(pems, "")))}
	parsed, err := target.From(u)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return Slot{name, parsed.Slots[0]}
}

// restart takes the state through JSON, as the API server would.
func restart(t *testing.T, s State) State {
	t.Helper()
	var status *v1alpha1.BundleStatus
	encoded, err := json.Marshal(s.Status())
	NewWithT(t).Expect(errors.Join(err, json.Unmarshal(encoded, &status))).To(Succeed())
	return Load(status)
}

func TestAdoption(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	ours, old, other := testcert.NewCA("ours").PEM(), testcert.NewCA("old").PEM(), testcert.NewCA("other").PEM()
	expired := testcert.NewCAUntil("expired", now.Add(-time.Hour)).PEM()
	slots := []Slot{slot(t, "a", old, expired), slot(t, "b")}
	in := Input{Overlap: time.Hour, Selection: "1", Slots: func() []Slot { return slots }, Now: now}
	g.Expect(State{}.Next(in).Status()).To(BeNil(), "nothing happens without a bundle")

	in.Current = bundleOf(ours)
	s := restart(t, State{}.Next(in))
	g.Expect(s.BundleFor(slots[0])).To(Equal(bundleOf(ours, old)))
	g.Expect(s.BundleFor(slots[1])).To(Equal(bundleOf(ours)), "it does not spread")
	g.Expect(s.BundleFor(slot(t, "b", old))).To(Equal(bundleOf(ours)), "nor may it be copied")

	slots[0] = slot(t, "a", old, other)
	g.Expect(s.Next(in).BundleFor(slots[0])).To(Equal(bundleOf(ours, old)), "a later arrival is dropped")
	in.Selection = "2"
	g.Expect(s.Next(in).BundleFor(slots[0])).To(Equal(bundleOf(ours, old, other)), "unless the targets change")

	s = s.Next(in)
	in.Now = s.Deadline(now)
	g.Expect(in.Now).To(BeTemporally("~", now.Add(time.Hour), time.Second))
	g.Expect(s.Next(in).BundleFor(slots[0])).To(Equal(bundleOf(ours)))
}

func TestANewSlotDoesNotProlongAnEarlierAdoption(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	ours, dummy := testcert.NewCA("ours").PEM(), testcert.NewCA("dummy").PEM()
	slots := []Slot{slot(t, "a", dummy)}
	var s State
	next := func(selection string, after time.Duration) {
		s = s.Next(Input{Current: bundleOf(ours), Overlap: time.Hour, Selection: selection, Slots: func() []Slot { return slots }, Now: now.Add(after)})
	}
	next("1", 0)
	slots = append(slots, slot(t, "b", dummy))
	next("2", 50*time.Minute)
	next("2", 61*time.Minute)

	g.Expect(s.BundleFor(slots[0])).To(Equal(bundleOf(ours)))
	g.Expect(s.BundleFor(slots[1])).To(Equal(bundleOf(ours, dummy)))
}

func TestAdoptionIsBounded(t *testing.T) {
	var many []string
	for range v1alpha1.MaxAdopted + 1 {
		many = append(many, testcert.NewCA("ca").PEM())
	}
	s := State{}.Next(Input{Current: bundleOf(testcert.NewCA("ours").PEM()), Overlap: time.Hour, Selection: "1", Now: time.Now(),
		Slots: func() []Slot { return []Slot{slot(t, "a", many...)} }})
	g := NewWithT(t)
	g.Expect(s.Status().Adopted).To(HaveLen(v1alpha1.MaxAdopted))
	g.Expect(restart(t, s).Warnings()).To(HaveLen(1))
}

func TestARestartChangesNothing(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(11, 12))
	pool := []string{"" /* a broken source */}
	for range 4 {
		pool = append(pool, testcert.NewCA("ca").PEM())
	}
	pick := func() string { return pool[random.IntN(len(pool))] }
	var running, restarted State
	in := Input{Now: time.Now()}
	for range 300 {
		slots := []Slot{slot(t, "a", pick()), slot(t, "b", pick())}
		in.Current, in.Slots = bundleOf(pick()), func() []Slot { return slots }
		in.Overlap, in.Selection = time.Duration(random.IntN(4))*time.Minute, strconv.Itoa(random.IntN(8)/7)
		in.Now = in.Now.Add(time.Duration(random.Int64N(int64(time.Minute))))

		running, restarted = running.Next(in), restart(t, restarted).Next(in)

		g.Expect(equality.Semantic.DeepEqual(restarted.Status(), running.Status())).To(BeTrue())
		g.Expect(restarted.BundleFor(slots[0]).PEM()).To(Equal(running.BundleFor(slots[0]).PEM()))
	}
}
