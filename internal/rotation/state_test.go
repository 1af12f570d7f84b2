package rotation

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
)

func bundleOf(pems ...string) bundle.Bundle {
	b, _ := bundle.Trusted(strings.Join(pems, ""))
	return b
}

func slot(t *testing.T, name string, pems ...string) Slot {
	t.Helper()
	u := target.APIService.New()
	u.Object["spec"] = map[string]any{"service": map[string]any{}, "caBundle": base64.StdEncoding.EncodeToString([]byte(strings.Join(pems, "")))}
	u.SetName(name)
	u.SetUID(types.UID(name))
	parsed, err := target.BuiltIn.From(u)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return Slot{Target: parsed, Slot: parsed.Slots[0]}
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
	in := Input{Overlap: time.Hour, Slots: slots, Now: now}
	g.Expect(State{}.Next(in).Status()).To(BeNil(), "nothing happens without a bundle")

	in.Current = bundleOf(ours)
	s := restart(t, State{}.Next(in))
	g.Expect(s.BundleFor(slots[0], bundle.MaxSize)).To(Equal(bundleOf(ours, old)))
	g.Expect(s.BundleFor(slots[1], bundle.MaxSize)).To(Equal(bundleOf(ours)), "it does not spread")
	g.Expect(s.BundleFor(slot(t, "b", old), bundle.MaxSize)).To(Equal(bundleOf(ours)), "nor may it be copied")

	slots[0] = slot(t, "a", old, other)
	g.Expect(s.Next(in).BundleFor(slots[0], bundle.MaxSize)).To(Equal(bundleOf(ours, old)), "a later arrival is dropped")
	in.Known = SetOf(slots)
	slots = append(slots, slot(t, "c", other))
	in.Slots = slots
	g.Expect(s.Next(in).BundleFor(in.Slots[0], bundle.MaxSize)).To(Equal(bundleOf(ours, old)), "also when another slot is won")
	g.Expect(s.Next(in).BundleFor(in.Slots[2], bundle.MaxSize)).To(Equal(bundleOf(ours, other)))
	in.Known = nil
	g.Expect(s.Next(in).BundleFor(in.Slots[2], bundle.MaxSize)).To(Equal(bundleOf(ours, other)), "or was won while no process ran")

	s = s.Next(in)
	in.Now = s.Deadline(now)
	g.Expect(in.Now).To(BeTemporally("~", now.Add(time.Hour), time.Second))
	g.Expect(s.Next(in).BundleFor(slots[0], bundle.MaxSize)).To(Equal(bundleOf(ours)))
}

func TestANewSlotDoesNotProlongAnEarlierAdoption(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	ours, dummy := testcert.NewCA("ours").PEM(), testcert.NewCA("dummy").PEM()
	slots := []Slot{slot(t, "a", dummy)}
	var s State
	next := func(after time.Duration) {
		s = s.Next(Input{Current: bundleOf(ours), Overlap: time.Hour, Slots: slots, Now: now.Add(after)})
	}
	next(0)
	slots = append(slots, slot(t, "b", dummy))
	next(50 * time.Minute)
	next(61 * time.Minute)

	g.Expect(s.BundleFor(slots[0], bundle.MaxSize)).To(Equal(bundleOf(ours)))
	g.Expect(s.BundleFor(slots[1], bundle.MaxSize)).To(Equal(bundleOf(ours, dummy)))
}

func TestAdoptionIsBounded(t *testing.T) {
	var many []string
	for range v1alpha1.MaxAdopted + 1 {
		many = append(many, testcert.NewCA("ca").PEM())
	}
	s := State{}.Next(Input{Current: bundleOf(testcert.NewCA("ours").PEM()), Overlap: time.Hour, Now: time.Now(), Slots: []Slot{slot(t, "a", many...)}})
	g := NewWithT(t)
	g.Expect(s.Status().Adopted).To(HaveLen(v1alpha1.MaxAdopted))
	g.Expect(restart(t, s).Warnings(time.Now())).To(HaveLen(1))
}

// serverNeeds is the evidence of one server, which needs that CA or is silent.
func serverNeeds(ca string, silent bool) func(bundle.Bundle) *Use {
	server := sets.New("server")
	use := &Use{Users: map[string]sets.Set[string]{}, Answered: server}
	for _, c := range bundleOf(ca).Certificates() {
		use.Users[c.Fingerprint] = server
	}
	if silent {
		use = &Use{Silent: server}
	}
	return func(bundle.Bundle) *Use { return use }
}

func TestACAStaysWhileItIsInUse(t *testing.T) {
	now := time.Now()
	oldCA := testcert.NewCAUntil("old", now.Add(1000*time.Hour))
	old, ours := oldCA.PEM(), testcert.NewCA("ours").PEM()
	evidence := func(use Use) func(bundle.Bundle) *Use {
		return func(bundle.Bundle) *Use { return &use }
	}
	inSecret := evidence(Use{Users: map[string]sets.Set[string]{bundle.Fingerprint(oldCA.Certificate): sets.New("Secret tls")}})
	needed, moved, silent := serverNeeds(old, false), serverNeeds("", false), serverNeeds("", true)
	for name, test := range map[string]struct {
		first, later   func(bundle.Bundle) *Use
		after, overlap time.Duration
		stays          bool
	}{
		"it is still needed":             {needed, needed, 2 * time.Hour, time.Hour, true},
		"the server has moved":           {needed, moved, 2 * time.Hour, time.Hour, false},
		"it has moved within the hour":   {needed, moved, time.Minute, time.Hour, true},
		"its user misses a probe":        {needed, silent, 2 * time.Hour, time.Hour, true},
		"there never was evidence":       {silent, silent, 2 * time.Hour, time.Hour, false},
		"the first probe is under way":   {silent, evidence(Use{Unprobed: true}), 2 * time.Hour, time.Hour, true},
		"its Secret is renewed just now": {inSecret, silent, 2 * time.Hour, time.Hour, true},
		"it has expired":                 {needed, needed, 1001 * time.Hour, time.Hour, false},
		"the overlap is set to zero":     {needed, needed, 0, 0, false},
		"keepWhileInUse is turned off":   {needed, nil, 2 * time.Hour, time.Hour, false},
	} {
		for how, earlier := range map[string]State{"retiring": State{}.Next(Input{Current: bundleOf(old), Now: now}), "adopted": {}} {
			t.Run(how+", "+name, func(t *testing.T) {
				held := slot(t, "a", old)
				in := Input{Current: bundleOf(ours), Overlap: time.Hour, Slots: []Slot{held}, Use: test.first, KeepWhileInUse: true, Now: now}
				s := restart(t, earlier.Next(in))
				in.Use, in.Overlap, in.Now = test.later, test.overlap, now.Add(test.after)
				in.KeepWhileInUse = test.later != nil
				NewWithT(t).Expect(strings.Contains(s.Next(in).BundleFor(held, bundle.MaxSize).PEM(), old)).To(Equal(test.stays))
			})
		}
	}
}

func TestARestartChangesNothing(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(11, 12))
	pool := []string{"" /* a broken source */}
	for range 4 {
		pool = append(pool, testcert.NewCA("ca").PEM())
	}
	pick := func() string { return pool[random.IntN(len(pool))] }
	var running, restarted State
	in := Input{KeepWhileInUse: true, Now: time.Now()}
	for range 300 {
		slots := []Slot{slot(t, "a", pick()), slot(t, "b", pick())}
		in.Current, in.Slots = bundleOf(pick()), slots[random.IntN(8)/7:]
		in.Overlap, in.Issued = time.Duration(random.IntN(4))*time.Minute, bundleOf(pick())
		in.Use = serverNeeds(pick(), random.IntN(3) == 0)
		in.Now = in.Now.Add(time.Duration(random.Int64N(int64(time.Minute))))

		running, restarted = running.Next(in), restart(t, restarted).Next(in)

		g.Expect(equality.Semantic.DeepEqual(restarted.Status(), running.Status())).To(BeTrue())
		g.Expect(restarted.BundleFor(slots[0], bundle.MaxSize).PEM()).To(Equal(running.BundleFor(slots[0], bundle.MaxSize).PEM()))
	}
}
