package inject

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testtarget"
)

func TestWhichMarksAreStale(t *testing.T) {
	const ours, earlier, foreign = "a team/hook installation=main", "a team/earlier installation=main", "a team/earlier installation=other"
	unchanged := func(*v1alpha1.CAInjectionSpec) {}
	for name, test := range map[string]struct {
		mark         target.Mark
		change       func(*v1alpha1.CAInjectionSpec)
		off, unread  bool
		wantsRemoval bool
	}{
		"that of the winner":          {mark: ours, change: unchanged},
		"that of an earlier winner":   {mark: earlier, change: unchanged, wantsRemoval: true},
		"the same, before a reading":  {mark: earlier, change: unchanged, unread: true},
		"the guard is off":            {mark: ours, change: unchanged, off: true, wantsRemoval: true},
		"one of another installation": {mark: foreign, change: unchanged, off: true},
		"the winner is suspended":     {mark: ours, change: func(s *v1alpha1.CAInjectionSpec) { s.Suspend = true }, wantsRemoval: true},
		"the winner yields":           {mark: ours, change: func(s *v1alpha1.CAInjectionSpec) { s.FieldOwnership.OnConflict = v1alpha1.Yield }, wantsRemoval: true},
		"nothing selects the slot":    {mark: ours, change: func(s *v1alpha1.CAInjectionSpec) { s.Targets[0].Service = "other" }, wantsRemoval: true},
	} {
		obj := &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "hook"}}
		obj.Spec.Sources, obj.Spec.Targets = []v1alpha1.Source{{Inline: "any"}}, []v1alpha1.TargetSelector{{Service: "hook"}}
		test.change(&obj.Spec)
		hooks := testtarget.Webhooks("")
		hooks.Marks = target.Marks(test.mark)

		r := Reconciler{State: &state.State{Store: state.NewStore(clock.RealClock{}, state.Annotations{})}, Installation: "main", Guard: !test.off}
		r.State.SetInjection(state.KeyOf(obj), state.Compile(obj, nil))
		r.State.Watched(hooks, hooks)
		if !test.unread {
			r.State.Bundles.Set(state.KeyOf(obj), &state.Bundle{})
		}
		NewWithT(t).Expect(slices.Contains(r.staleMarks(hooks), test.mark)).To(Equal(test.wantsRemoval), name)
	}
}
