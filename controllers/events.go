package controllers

import (
	"context"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// announce emits an event for what a status update changed and what the target
// loop did, and for nothing else.
func (c *controller) announce(ctx context.Context, in *injection, before, after *v1alpha1.CAInjection) {
	changed := func(conditionType string) *metav1.Condition {
		old, current := conditions.Get(before, conditionType), conditions.Get(after, conditionType)
		if current == nil || old != nil && old.Status == current.Status && old.Reason == current.Reason && old.Message == current.Message {
			return nil
		}
		return current
	}

	ready := conditions.Get(after, meta.ReadyCondition)
	moved := changed(meta.ReadyCondition) != nil || digestOf(before.Status.Bundle) != digestOf(after.Status.Bundle)
	switch {
	case !moved || ready.Status == metav1.ConditionUnknown:
	case in.suspended:
		c.outbox.send(ctx, after, corev1.EventTypeNormal, ready.Reason, ready.Message)
	case ready.Status == metav1.ConditionFalse:
		c.outbox.send(ctx, after, corev1.EventTypeWarning, ready.Reason, ready.Message)
	default:
		c.outbox.send(ctx, after, corev1.EventTypeNormal, ready.Reason, ready.Message+" ("+after.Status.Bundle.Digest+")")
		for _, warning := range in.resolved().warnings {
			c.outbox.send(ctx, after, corev1.EventTypeWarning, v1alpha1.BundleWarningReason, line(warning))
		}
	}

	if held := changed(v1alpha1.OwnershipReleasedCondition); held != nil && held.Status == metav1.ConditionFalse {
		c.outbox.send(ctx, after, corev1.EventTypeWarning, held.Reason, held.Message)
	}
	if contested := changed(v1alpha1.ContestedCondition); contested != nil {
		c.outbox.send(ctx, after, corev1.EventTypeWarning, contested.Type, contested.Message)
	}
	for _, d := range c.news.take(in.key) {
		c.outbox.send(ctx, after, corev1.EventTypeNormal, d.reason, d.message)
	}
}

func digestOf(status *v1alpha1.BundleStatus) string {
	if status == nil {
		return ""
	}
	return status.Digest
}
