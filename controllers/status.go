package controllers

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/text"
)

// verdict is the Ready condition, from which Reconciling and Stalled follow.
type verdict struct {
	ready   metav1.ConditionStatus
	reason  string
	message string
	stalled bool
}

// setStatus writes the whole status contract into obj.
func setStatus(obj *v1alpha1.CAInjection, res *resolution, r report) {
	status := &obj.Status
	status.ObservedGeneration = obj.Generation
	status.LastHandledReconcileAt = cmp.Or(res.request, status.LastHandledReconcileAt)
	status.Bundle = res.state.Status()
	status.Totals = &r.totals
	status.Targets = r.targets[:min(len(r.targets), v1alpha1.MaxListedTargets)]
	if r.matched {
		status.LastMatchedGeneration = obj.Generation
	}

	v := judge(res, r, status.LastMatchedGeneration == obj.Generation)
	setCondition(obj, meta.ReadyCondition, v.ready, v.reason, v.message)
	switch {
	case v.ready == metav1.ConditionTrue:
		conditions.Delete(obj, meta.ReconcilingCondition)
		conditions.Delete(obj, meta.StalledCondition)
	case v.stalled:
		conditions.MarkStalled(obj, v.reason, "%s", line(v.message))
	case v.ready == metav1.ConditionUnknown:
		conditions.MarkReconciling(obj, meta.ProgressingReason, "%s", line(v.message))
	default:
		conditions.MarkReconciling(obj, meta.ProgressingWithRetryReason, "%s", line(v.message))
	}

	if len(r.blockers) > 0 {
		setCondition(obj, v1alpha1.OwnershipReleasedCondition, metav1.ConditionFalse, v1alpha1.ClaimHeldReason,
			r.blockers[0]+andMore(len(r.blockers)-1, "claim"))
	} else {
		setCondition(obj, v1alpha1.OwnershipReleasedCondition, metav1.ConditionTrue, v1alpha1.ReleasedReason,
			"No claim on a selected slot would block an upgrade")
	}
}

func judge(res *resolution, r report, everMatched bool) verdict {
	switch {
	case r.sourceErr != nil:
		message := r.sourceErr.Error()
		if res.err != nil && !res.bundle().Empty() {
			message += ". The targets keep the last good bundle"
		}
		return verdict{metav1.ConditionFalse, r.sourceErr.Reason, message, r.sourceErr.Permanent}

	case r.totals.Failed > 0:
		first := r.targets[0]
		message := fmt.Sprintf("%s/%s: %s", cmp.Or(first.Kind, "target"), first.Name, first.Message)
		return verdict{ready: metav1.ConditionFalse, reason: first.Reason, message: message + andMore(int(r.totals.Failed)-1, "failed target")}

	case r.pending > 0:
		return verdict{ready: metav1.ConditionUnknown, reason: meta.ProgressingReason, message: "Injecting into " + text.Count(r.pending, "target")}

	case r.issuing:
		return verdict{ready: metav1.ConditionUnknown, reason: meta.ProgressingReason, message: "Issuing the serving certificate"}

	case !everMatched:
		return verdict{ready: metav1.ConditionFalse, reason: v1alpha1.TargetNotFoundReason,
			message: "spec.targets matches nothing that this namespace may write; create the target, or correct spec.targets"}
	}

	message := fmt.Sprintf("Injected %s into %s",
		text.Count(len(res.bundle().Certificates()), "certificate"), text.Count(int(r.totals.Injected), "target"))
	if r.totals.Skipped > 0 {
		message += fmt.Sprintf(", skipped %d", r.totals.Skipped)
	}
	if len(res.warnings) > 0 {
		message += ". Warning: " + strings.Join(res.warnings, "; ")
	}
	return verdict{ready: metav1.ConditionTrue, reason: meta.SucceededReason, message: message}
}

// setSuspended freezes the status at the current generation. Were it left
// behind, suspending would fail the health check of a Kustomization.
func setSuspended(obj *v1alpha1.CAInjection) {
	obj.Status.ObservedGeneration = obj.Generation
	obj.Status.LastHandledReconcileAt = cmp.Or(obj.Annotations[meta.ReconcileRequestAnnotation], obj.Status.LastHandledReconcileAt)
	conditions.Delete(obj, meta.ReconcilingCondition)
	conditions.Delete(obj, meta.StalledCondition)
	conditions.Delete(obj, v1alpha1.ContestedCondition)
	for i := range obj.Status.Conditions {
		obj.Status.Conditions[i].ObservedGeneration = obj.Generation
	}
	ready := metav1.ConditionFalse
	if conditions.IsTrue(obj, meta.ReadyCondition) {
		ready = metav1.ConditionTrue
	}
	setCondition(obj, meta.ReadyCondition, ready, meta.SuspendedReason, "Suspended: nothing is read or injected until spec.suspend is false")
}

func setCondition(obj *v1alpha1.CAInjection, conditionType string, status metav1.ConditionStatus, reason, message string) {
	conditions.Set(obj, &metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: line(message)})
}

// line bounds a message that holds text from the cluster.
func line(message string) string { return text.Line(message, 2*v1alpha1.MaxMessageLength) }

func andMore(n int, noun string) string {
	if n <= 0 {
		return ""
	}
	return " (and " + text.Count(n, "more "+noun) + ")"
}
