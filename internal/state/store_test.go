package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// named is a CAInjection of that age in days, which asks for targets by name.
// The namespace platform is trusted.
func named(namespace, name string, age int, targets ...string) *Injection {
	obj := &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: name, CreationTimestamp: metav1.Date(2026, 1, 30-age, 0, 0, 0, 0, time.UTC),
	}}
	obj.Spec.Sources = []v1alpha1.Source{{Inline: "any"}}
	for _, t := range targets {
		obj.Spec.Targets = append(obj.Spec.Targets, v1alpha1.TargetSelector{Name: t})
	}
	return Compile(obj, []string{"platform"})
}

// webhooks is a target with a slot for a Service of each namespace, and named after it.
func webhooks(name string, namespaces ...string) *target.Target {
	t := &target.Target{Kind: target.Validating, ObjectMeta: metav1.ObjectMeta{Name: name}}
	for i, namespace := range namespaces {
		t.Slots = append(t.Slots, target.Slot{Kind: t.Kind, Name: namespace, Index: i, Address: target.Address{Service: types.NamespacedName{Namespace: namespace, Name: "hook"}}})
	}
	return t
}

// recorder is a Store that returns whom each change has affected.
type recorder struct {
	*Store
	last Affected
}

func newStore() *recorder {
	r := &recorder{Store: NewStore(clock.RealClock{}, Annotations{Enabled: true})}
	r.Changes.Subscribe(func(affected Affected) { r.last = affected })
	return r
}

func (r *recorder) SetInjection(key Key, in *Injection) Affected {
	r.Store.SetInjection(key, in)
	return r.last
}

func (r *recorder) SetTarget(ref target.Ref, t *target.Target) Affected {
	r.last = Affected{}
	r.Watched(&target.Target{Kind: ref.Kind, ObjectMeta: metav1.ObjectMeta{Name: ref.Name}}, t)
	return r.last
}

func TestChooseWinners(t *testing.T) {
	young, old, twin := named("team", "b", 1), named("team", "c", 2), named("team", "a", 1)
	trusted, annotation := named("platform", "z", 0), FromAnnotation(target.Reference{Annotation: target.InjectFromAPIServer})
	sourceless := Compile(&v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: "platform"}}, []string{"platform"})
	for name, test := range map[string]struct {
		candidates []Candidate
		want       Winners
	}{
		"none":                      {nil, Winners{}},
		"the older":                 {[]Candidate{{young, []string{"x"}}, {old, []string{"x"}}}, Winners{"x": old}},
		"the first by name":         {[]Candidate{{young, []string{"x"}}, {twin, []string{"x"}}}, Winners{"x": twin}},
		"a trusted namespace":       {[]Candidate{{old, []string{"x"}}, {trusted, []string{"x"}}}, Winners{"x": trusted}},
		"anyone over an annotation": {[]Candidate{{annotation, []string{"x"}}, {young, []string{"x"}}}, Winners{"x": young}},
		"even that over no sources": {[]Candidate{{annotation, []string{"x"}}, {sourceless, []string{"x"}}}, Winners{"x": annotation}},
		"slot by slot":              {[]Candidate{{annotation, []string{"x", "y"}}, {young, []string{"y"}}}, Winners{"x": annotation, "y": young}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(ChooseWinners(test.candidates)).To(Equal(test.want))
			slices.Reverse(test.candidates)
			g.Expect(ChooseWinners(test.candidates)).To(Equal(test.want))
		})
	}
}

func describe(a Assignment) string {
	names := func(slots []target.Slot) (all []string) {
		for _, slot := range slots {
			all = append(all, slot.Name)
		}
		return all
	}
	text := fmt.Appendf(nil, "%s won=%v denied=%v", a.Target.Name, names(a.Won), names(a.Denied))
	for _, lost := range a.Lost {
		text = fmt.Appendf(text, " %s>%s", lost.Name, lost.Winner)
	}
	return string(text)
}

func TestAssign(t *testing.T) {
	g, shared := NewWithT(t), webhooks("shared", "team", "other")
	team, platform := named("team", "main", 0, "shared"), named("platform", "main", 0, "shared")

	g.Expect(describe(team.Assign(View{Target: shared, Winners: Winners{"team": team}}))).To(Equal("shared won=[team] denied=[other]"))
	g.Expect(describe(team.Assign(View{Target: shared, Winners: Winners{"team": platform}}))).To(Equal("shared won=[] denied=[other] team>platform/main"))
	g.Expect(describe(platform.Assign(View{Target: shared, Winners: Winners{"team": platform, "other": platform}}))).To(Equal("shared won=[team other] denied=[]"))
}

func TestADeniedInjectionAndANewBundleDoNotAffectEachOther(t *testing.T) {
	g, s, hooks := NewWithT(t), newStore(), webhooks("hooks", "team")
	owner, denied := named("team", "main", 0, "hooks"), named("other", "main", 5, "hooks")
	s.SetTarget(hooks.Ref(), hooks)
	g.Expect(s.SetInjection(owner.Key, owner).Targets).To(ConsistOf(hooks.Ref()))

	g.Expect(s.SetInjection(denied.Key, denied)).To(Equal(Affected{Injections: []Key{denied.Key}, Reassigned: []Key{denied.Key}}))
	marked := webhooks("hooks", "team")
	marked.Marks = "a change that no selector sees"
	g.Expect(s.SetTarget(hooks.Ref(), marked).Injections).To(ConsistOf(owner.Key))
	g.Expect(s.SetTarget(hooks.Ref(), webhooks("hooks", "other")).Injections).To(ConsistOf(owner.Key, denied.Key))
}

// The index must equal a match of all against all, and name whoever a change affects.
func TestTheIndexFollowsAnyChanges(t *testing.T) {
	g, random, s := NewWithT(t), rand.New(rand.NewPCG(11, 12)), newStore()
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	injections, targets := map[Key]*Injection{}, map[target.Ref]*target.Target{}
	fromScratch := func() map[Key][]string {
		shares := map[Key][]string{}
		for _, t := range targets {
			var candidates []Candidate
			for _, in := range injections {
				for _, slot := range in.Selector.Select(t).Slots {
					candidates = append(candidates, Candidate{in, []string{slot.Name}})
				}
			}
			for key, in := range injections {
				if a := in.Assign(View{Target: t, Winners: ChooseWinners(candidates)}); !a.Empty() || a.Withheld {
					shares[key] = slices.Sorted(slices.Values(append(shares[key], describe(a))))
				}
			}
		}
		return shares
	}

	for range 1000 {
		before, remove := fromScratch(), random.IntN(4) == 0
		var affected Affected
		if random.IntN(2) == 0 {
			in := named(pick("team", "other", "platform"), pick("a", "b"), random.IntN(3), pick("x1", "x2", "x*", "y1"))
			key := in.Key
			injections[key] = in
			if remove {
				delete(injections, key)
			}
			affected = s.SetInjection(key, injections[key])
		} else {
			t := webhooks(pick("x1", "x2", "y1"), []string{"team", "other"}[random.IntN(2):1+random.IntN(2)]...)
			targets[t.Ref()] = t
			if remove {
				delete(targets, t.Ref())
			}
			affected = s.SetTarget(t.Ref(), targets[t.Ref()])
		}

		after := fromScratch()
		for key, in := range injections {
			var shares []string
			for a := range s.Assignments(in) {
				shares = append(shares, describe(a))
			}
			g.Expect(shares).To(ConsistOf(after[key]))
			if !slices.Equal(before[key], after[key]) {
				g.Expect(affected.Injections).To(ContainElement(key))
			}
		}
	}

	for ref := range targets {
		s.SetTarget(ref, nil)
	}
	g.Expect(slices.Collect(maps.Values(s.matched))).To(HaveEach(BeEmpty()))
	for key := range injections {
		s.SetInjection(key, nil)
	}
	g.Expect(len(s.injections)+len(s.targets)+len(s.matched)).To(BeZero(), "a standby has no reconciler to clean up")
}

func TestAnAnnotationIsAnInjectionWhileATargetHasIt(t *testing.T) {
	g, s := NewWithT(t), newStore()
	annotated := func(name string) *target.Target {
		t := webhooks(name, "team")
		t.Annotations = map[string]string{target.InjectFromSecret: "team/ca"}
		return t
	}
	a, b := annotated("a"), annotated("b")
	key, sourceless := AnnotationKey(a.Reference()), named("team", "claims", 9, "a")
	sourceless.Sourceless = true
	s.SetInjection(sourceless.Key, sourceless)

	g.Expect(s.SetTarget(a.Ref(), a).Reassigned).To(ConsistOf(key), "it wins in the very version that brings it")
	s.SetTarget(b.Ref(), b)
	s.SetTarget(a.Ref(), webhooks("a", "team"))
	g.Expect(s.Keys()).To(ConsistOf(key, sourceless.Key))
	g.Expect(s.SetTarget(b.Ref(), nil).Reassigned).To(ConsistOf(key))
	g.Expect(s.Keys()).To(ConsistOf(sourceless.Key))
}

func TestMatchingHoldsUpNoReaderAndNoNewBundle(t *testing.T) {
	g, s := NewWithT(t), NewStore(clock.RealClock{}, Annotations{})
	s.Watched(nil, at("1"))
	s.matching.Lock() // as while a large spec is matched
	var relabelled sync.WaitGroup
	relabelled.Go(func() { s.Watched(nil, webhooks("new", "team")) })

	s.Replied(at("2"))
	current, _ := s.Target(at("").Ref())
	g.Expect(current.ResourceVersion).To(Equal("2"))
	g.Expect(s.Sequence()).To(BeEquivalentTo(1))

	s.matching.Unlock()
	relabelled.Wait()
	g.Expect(s.Targets()).To(HaveLen(2))
}
