package status

import (
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
)

// news is what a status update has to tell, beside what has changed in its conditions.
type news struct {
	// injected is set once a new bundle is in the targets, and writing until then.
	injected, writing bool
	warnings          []string
	// failing has a call to each server that has begun to fail. passing is set once no server fails any more.
	failing []Call
	passing bool
}

// eventsFor returns an event for what a status update changed, and for nothing else.
func eventsFor(before, after *v1alpha1.CAInjection, n news) []kube.Event {
	var all []kube.Event
	add := func(eventType, reason, message string) {
		all = append(all, kube.Event{Type: eventType, Reason: reason, Message: message})
	}
	changed := func(conditionType string) *metav1.Condition {
		old, current := conditions.Get(before, conditionType), conditions.Get(after, conditionType)
		if old != nil && current != nil && saysTheSame(old, current) {
			return nil
		}
		return current
	}

	ready := conditions.Get(after, meta.ReadyCondition)
	moved := changed(meta.ReadyCondition) != nil || n.injected
	switch {
	case !moved || n.writing || ready.Status == metav1.ConditionUnknown:
	case after.Spec.Suspend:
		add(corev1.EventTypeNormal, ready.Reason, ready.Message)
	case ready.Status == metav1.ConditionFalse:
		add(corev1.EventTypeWarning, ready.Reason, ready.Message)
	default:
		add(corev1.EventTypeNormal, ready.Reason, ready.Message+" ("+digestOf(after.Status.Bundle)+")")
		for _, warning := range n.warnings {
			add(corev1.EventTypeWarning, v1alpha1.BundleWarningReason, warning)
		}
	}

	if held := changed(v1alpha1.OwnershipReleasedCondition); held != nil && held.Status == metav1.ConditionFalse {
		add(corev1.EventTypeWarning, held.Reason, held.Message)
	}
	if stored := changed(v1alpha1.StorageMigratedCondition); stored != nil && stored.Status == metav1.ConditionFalse {
		add(corev1.EventTypeWarning, stored.Reason, stored.Message)
	}
	if guarded := changed(v1alpha1.GuardedCondition); guarded != nil && guarded.Reason == v1alpha1.PolicyNotInEffectReason {
		add(corev1.EventTypeWarning, guarded.Reason, guarded.Message)
	}
	for _, c := range n.failing {
		add(corev1.EventTypeWarning, c.Reason, c.Target.Ref().String()+": "+c.Describe())
	}
	if verified := conditions.Get(after, v1alpha1.VerifiedCondition); n.passing && conditions.IsTrue(after, v1alpha1.VerifiedCondition) {
		add(corev1.EventTypeNormal, verified.Reason, verified.Message)
	}
	if contested := changed(v1alpha1.ContestedCondition); contested != nil {
		add(corev1.EventTypeWarning, contested.Type, contested.Message)
	}
	return all
}

func digestOf(status *v1alpha1.BundleStatus) string {
	if status == nil {
		return ""
	}
	return status.Digest
}

func saysTheSame(a, b *metav1.Condition) bool {
	return a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}
