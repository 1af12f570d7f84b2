package table

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
)

func injection(namespace, name string, size int) Injection {
	obj := &v1alpha1.CAInjection{Spec: v1alpha1.DefaultSpec()}
	obj.Namespace, obj.Name = namespace, name
	obj.Spec.Sources = []v1alpha1.Source{{Inline: "read elsewhere"}}
	obj.Spec.Targets = []v1alpha1.TargetSelector{{Service: name}}
	current, _ := bundle.Trusted(testcert.NewCAOfSize(name, size).PEM())
	return Injection{state.Compile(obj, nil), &state.Bundle{State: rotation.State{}.Next(rotation.Input{Current: current, Now: time.Now()})}}
}

func TestWhoeverWantsMostGoesWithout(t *testing.T) {
	g, modest := NewWithT(t), injection("modest", "only", 1000)
	in := Input{Installation: "here", Guard: true, Injections: []Injection{modest}}
	for i := range 20 {
		in.Injections = append(in.Injections, injection("greedy", fmt.Sprint("app", i), 10_000))
	}
	for _, limit := range []int{4_000, 50_000, 200_000} {
		spec, omitted := Build(in, limit)
		g.Expect(sizeOf(spec)).To(BeNumerically("<", limit+300), "beside the rule for the dry run")
		g.Expect(omitted.UnsortedList()).To(HaveEach(HaveField("Namespace", "greedy")))
		entry := spec.Injections[spec.Rules["service modest/only"][0].Injection]
		g.Expect(string(spec.Bundles[entry.Bundle])).To(Equal(modest.Bundle.State.Bundle().PEM()))
	}
}

func TestRecordsComeBackAsTheyAreStored(t *testing.T) {
	ours := state.Record{Injection: state.ParseKey("team/main"), Server: "team/hook", Value: "from the sources"}
	foreign := state.Record{Injection: state.ParseKey("team/keep"), Server: "team/hook", Foreign: true, Value: "an operator's"}
	annotated := state.Record{Injection: state.ParseKey(target.InjectFromSecret + "=team/ca"), Server: "example.com:443"}
	hooks, crd := target.Ref{Kind: target.Validating, Name: "hooks"}, target.Ref{Kind: target.CRD, Name: "widgets"}

	spec, _ := Build(Input{Records: map[target.Ref]state.Records{hooks: {"a": ours, "b": ours, "c": foreign}, crd: {"": annotated}}}, MaxSize)
	NewWithT(t).Expect(Records(Split("ours", spec)[1].Spec, target.BuiltIn)).To(Equal(map[target.Ref]state.Records{
		hooks: {"a": ours.Stored(), "b": ours.Stored(), "c": foreign}, crd: {"": annotated},
	}))
}

func TestTheGuardsTableDoesNotGrowWithTheTargets(t *testing.T) {
	in := Input{Guard: true, Injections: []Injection{injection("team", "app", 1000)}, Records: map[target.Ref]state.Records{}}
	forGuard := func() v1alpha1.InjectionTableSpec {
		spec, _ := Build(in, MaxSize)
		return Split("ours", spec)[0].Spec
	}
	before := forGuard()
	for i := range 100 {
		in.Records[target.Ref{Kind: target.CRD, Name: fmt.Sprint(i)}] = state.Records{"": {Injection: in.Injections[0].Key, Foreign: true, Value: fmt.Sprint(i)}}
	}
	NewWithT(t).Expect(forGuard()).To(And(Equal(before), HaveField("Bundles", HaveLen(2))))
}
