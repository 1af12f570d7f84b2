package status

import (
	"cmp"
	"slices"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// setGuarded leaves the condition out if there is nothing to guard, or --guard is off.
func setGuarded(obj *v1alpha1.CAInjection, s snapshot, sum summary) {
	set := func(status metav1.ConditionStatus, reason, message string) {
		setCondition(obj, v1alpha1.GuardedCondition, status, reason, message)
	}
	nothingToGuard := len(sum.markedKinds) == 0 && sum.unmarked+sum.unmarkable+sum.unguardable == 0
	if s.guards == nil || nothingToGuard {
		conditions.Delete(obj, v1alpha1.GuardedCondition)
		return
	}
	if !s.injection.Guards() {
		set(metav1.ConditionFalse, v1alpha1.NotMarkedReason, "With onConflict: Yield, a deploy may replace the bundle; set onConflict to Override to have the slots guarded")
		return
	}

	var missing []string
	var failure string
	onlyKeeps := false
	for _, kind := range target.BuiltIn {
		guard := s.guards[kind]
		switch {
		case !sum.markedKinds.Has(kind), guard.InEffect:
		case !guard.Checked:
			failure = cmp.Or(failure, "no dry run has been answered yet")
		case guard.OnlyKeeps:
			onlyKeeps = true
		case guard.Failure != "" && guard.FailedFor == s.injection.Key:
			failure = guard.Failure
		case guard.Failure != "":
			failure = cmp.Or(failure, "the dry runs fail; the controller's log has the cause")
		default:
			missing = append(missing, kind.Name)
		}
	}
	switch {
	case len(missing) > 0:
		set(metav1.ConditionFalse, v1alpha1.PolicyNotInEffectReason, "The API server does not keep the bundle of a marked "+text.List(missing)+
			", so a deploy can overwrite the bundle until cagraft repairs it; install config/components/guard (Kubernetes 1.36 or later), or drop --guard")
	case s.saved.Problem != "":
		set(metav1.ConditionFalse, v1alpha1.PolicyNotInEffectReason, "A new slot may start without its bundle, since the InjectionTable cannot be stored: "+s.saved.Problem)
	case onlyKeeps:
		set(metav1.ConditionFalse, v1alpha1.PolicyNotInEffectReason, "The API server keeps the bundles, but does not give a new slot its own bundle; "+
			"install all of config/components/guard, and allow half a minute for the API server to discover the kind InjectionTable")
	case sum.unmarkable > 0:
		set(metav1.ConditionFalse, v1alpha1.NotMarkedReason, "The size limit leaves no room for marks on "+text.Count(sum.unmarkable, "target")+
			", so a deploy can overwrite the bundle until cagraft repairs it; deploy by server-side apply, or split the webhooks over several configurations")
	case sum.unmarked > 0:
		set(metav1.ConditionFalse, v1alpha1.NotMarkedReason, "The annotation "+v1alpha1.InjectedByAnnotation+" is not yet on "+
			text.Count(sum.unmarked, "target")+"; see the Ready condition, or stop whatever removes it")
	case s.saved.Omitted && !s.injection.Sourceless:
		set(metav1.ConditionFalse, v1alpha1.NotMarkedReason, "The API server keeps the bundles, but a new slot may start without a bundle, "+
			"since this namespace has used up its share of the InjectionTable; shrink the namespace's bundles, or select by service")
	case failure != "":
		set(metav1.ConditionUnknown, v1alpha1.ProbeFailedReason, "Cannot tell whether the API server keeps the bundles: "+failure)
	case sum.unguardable > 0:
		set(metav1.ConditionFalse, v1alpha1.NotMarkedReason, "The guard does not cover kinds added with --extra-kind, so a deploy can overwrite the bundle of "+
			text.Count(sum.unguardable, "target")+" until cagraft repairs it; keep caBundle out of their manifests")
	default:
		set(metav1.ConditionTrue, v1alpha1.PolicyInEffectReason, "The API server keeps the bundle of each slot, whatever a deploy writes")
	}
}

// awaitsDryRun reports whether the first dry run of a kind is still to answer.
func (s snapshot) awaitsDryRun(sum summary) bool {
	for kind := range sum.markedKinds {
		if !s.guards[kind].Checked {
			return true
		}
	}
	return false
}

func (s snapshot) addForGuarded(sum *summary, sh share) {
	kind := sh.Target.Kind
	switch {
	case s.guards == nil, len(sh.plan) == 0, kind.Keyed:
	case s.injection.Sourceless && slices.ContainsFunc(sh.plan, func(d ssa.Decision) bool { return d.Want.Empty() }):
	case kind.Unguarded:
		sum.unguardable++
	case slices.ContainsFunc(sh.plan, func(d ssa.Decision) bool { return d.NoRoomForMark }):
		sum.unmarkable++
	case slices.ContainsFunc(sh.plan, func(d ssa.Decision) bool { return !d.Slot.Guarded() || d.Slot.Mark.Installation != s.self.Name }):
		sum.unmarked++
	default:
		sum.markedKinds.Insert(kind)
	}
}
