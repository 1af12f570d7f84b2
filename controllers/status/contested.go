package status

import (
	"slices"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/drift"
)

// setContested returns when to look at the condition again, if ever.
func setContested(obj *v1alpha1.CAInjection, s snapshot, sum summary) time.Time {
	if len(sum.Conflicts) > 0 {
		setCondition(obj, v1alpha1.ContestedCondition, metav1.ConditionTrue, sum.Conflicts[0].Reason,
			sum.Conflicts[0].Message+andMore(len(sum.Conflicts)-1, "contested target"))
		return time.Time{}
	}

	// A condition from before a restart, or from another replica, rests on
	// overwrites that this process did not see. It stays for as long as an overwrite is remembered.
	old := conditions.Get(obj, v1alpha1.ContestedCondition)
	inherited := old != nil && !s.sawConflict && answered(obj, s.reading)
	// cainjector stops writing once no target has its annotation.
	resolved := inherited && old.Reason == v1alpha1.InjectorRunningReason && !sum.annotated
	if inherited && !resolved {
		since := slices.MaxFunc([]time.Time{old.LastTransitionTime.Time, s.started}, time.Time.Compare)
		memory := drift.Memory
		if old.Reason == v1alpha1.InjectorRunningReason {
			memory = drift.InjectorMemory // a running injector shows itself at the first eviction
		}
		if end := since.Add(memory); end.After(s.now) {
			return end
		}
	}
	conditions.Delete(obj, v1alpha1.ContestedCondition)
	return time.Time{}
}
