package status

import (
	"testing"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

func TestGuarded(t *testing.T) {
	type guards = map[*target.Kind]state.Guard
	works, missing, refused := state.Guard{Checked: true, InEffect: true}, state.Guard{Checked: true}, state.Guard{Checked: true, Failure: "no"}
	both := sets.New(target.CRD, target.Mutating)

	for name, test := range map[string]struct {
		guards guards
		sum    summary
		policy v1alpha1.ConflictPolicy
		want   string
	}{
		"without the flag":           {sum: summary{markedKinds: both}},
		"nothing to guard":           {guards: guards{target.CRD: missing}},
		"in effect":                  {guards: guards{target.CRD: works, target.Mutating: works, target.APIService: missing}, sum: summary{markedKinds: both}, want: v1alpha1.PolicyInEffectReason},
		"one kind is not probed yet": {guards: guards{target.CRD: works}, sum: summary{markedKinds: both}, want: v1alpha1.ProbeFailedReason},
		"a no outranks no answer":    {guards: guards{target.CRD: refused, target.Mutating: missing}, sum: summary{markedKinds: both}, want: v1alpha1.PolicyNotInEffectReason},
		"one target lacks its mark":  {guards: guards{target.CRD: works, target.Mutating: works}, sum: summary{markedKinds: both, unmarked: 1}, want: v1alpha1.NotMarkedReason},
		"it yields":                  {guards: guards{}, sum: summary{unmarked: 1}, policy: v1alpha1.Yield, want: v1alpha1.NotMarkedReason},
	} {
		obj, in := &v1alpha1.CAInjection{}, &state.Injection{Ownership: v1alpha1.FieldOwnership{OnConflict: test.policy}}
		setGuarded(obj, snapshot{injection: in, guards: test.guards}, test.sum)
		NewWithT(t).Expect(conditions.GetReason(obj, v1alpha1.GuardedCondition)).To(Equal(test.want), name)
	}
}
