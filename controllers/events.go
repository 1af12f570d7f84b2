package controllers

import (
	"context"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// announce emits an event for what a status update changed, and for nothing else.
func (c *controller) announce(ctx context.Context, in *injection, before, after *v1alpha1.CAInjection) {
	changed := func(conditionType string) *metav1.Condition {
		old, current := conditions.Get(before, conditionType), conditions.Get(after, conditionType)
		if current == nil || old != nil && old.Status == current.Status && old.Reason == current.Reason && old.Message == current.Message {
			return nil
		}
		return current
	}

	ready := conditions.Get(after, meta.ReadyCondition)
	news := changed(meta.ReadyCondition) != nil || digestOf(before.Status.Bundle) != digestOf(after.Status.Bundle)
	switch {
	case !news || ready.Status == metav1.ConditionUnknown:
	case in.suspended:
		c.emit(ctx, after, corev1.EventTypeNormal, ready.Reason, ready.Message)
	case ready.Status == metav1.ConditionFalse:
		c.emit(ctx, after, corev1.EventTypeWarning, ready.Reason, ready.Message)
	default:
		c.emit(ctx, after, corev1.EventTypeNormal, ready.Reason, ready.Message+" ("+after.Status.Bundle.Digest+")")
		for _, warning := range in.resolved().warnings {
			c.emit(ctx, after, corev1.EventTypeWarning, v1alpha1.BundleWarningReason, line(warning))
		}
	}

	if held := changed(v1alpha1.OwnershipReleasedCondition); held != nil && held.Status == metav1.ConditionFalse {
		c.emit(ctx, after, corev1.EventTypeWarning, held.Reason, held.Message)
	}
}

func (c *controller) emit(ctx context.Context, obj *v1alpha1.CAInjection, eventType, reason, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	c.Events.Eventf(obj, nil, eventType, reason, "Inject", "%s", message)
}
