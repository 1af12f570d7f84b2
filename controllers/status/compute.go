package status

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/deadline"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/text"
)

// compute writes the status that follows from a snapshot into obj, and returns
// when time alone may change it, if ever. It is pure, but for the times at which
// conditions changed.
func compute(obj *v1alpha1.CAInjection, s snapshot, sum summary) time.Time {
	setShippedSecret(obj, s)
	setGuarded(obj, s, sum)
	setOwnershipReleased(obj, sum)
	setStorageMigrated(obj, s.stored)
	if onlyCatchingUp(obj, sum) {
		obj.Status.Bundle = s.reading.State.Status() // the retiring CAs must be saved
		return s.now.Add(progressAfter)
	}
	next := deadline.Earliest(setContested(obj, s, sum), setVerified(obj, s, sum))
	sum.sortTargets()
	setStatus(obj, sum)
	return next
}

// setShippedSecret keeps what is stored until the issuer has seen the Secret.
func setShippedSecret(obj *v1alpha1.CAInjection, s snapshot) {
	switch {
	case s.injection.SelfSigned == nil:
		obj.Status.ShippedSecret = nil
	case s.certificate.Version == s.injection.Version && s.certificate.Err == nil:
		obj.Status.ShippedSecret = s.certificate.Shipped
	}
}

// onlyCatchingUp reports whether writes are pending only because the sources
// change faster than they land. Ready does not flap for that.
func onlyCatchingUp(obj *v1alpha1.CAInjection, sum summary) bool {
	healthy := sum.stuck == 0 && sum.totals.Failed == 0 && sum.sourceErr == nil
	return sum.pending > 0 && healthy && conditions.IsReady(obj) && answered(obj, sum.Reading)
}

// answered reports whether the stored status is of the current spec, and of any request to reconcile.
func answered(obj *v1alpha1.CAInjection, b *state.Reading) bool {
	requested := b.Request != "" && b.Request != obj.Status.LastHandledReconcileAt
	return obj.Status.ObservedGeneration == obj.Generation && !requested
}

// readiness is the Ready condition, from which Reconciling and Stalled follow.
type readiness struct {
	status  metav1.ConditionStatus
	reason  string
	message string
	stalled bool
}

func setStatus(obj *v1alpha1.CAInjection, sum summary) {
	status := &obj.Status
	status.ObservedGeneration = obj.Generation
	status.LastHandledReconcileAt = cmp.Or(sum.Reading.Request, status.LastHandledReconcileAt)
	status.Bundle = sum.Reading.State.Status()
	status.Totals = &sum.totals
	status.Targets = sum.Targets[:min(len(sum.Targets), v1alpha1.MaxListedTargets)]
	if sum.matched {
		status.LastMatchedGeneration = obj.Generation
	}

	// A target without a slot counts as a match, unless the selector also fits slots that this namespace
	// may not write.
	matchesSlotless := sum.totals.Skipped > 0 && !sum.withheld
	everMatched := status.LastMatchedGeneration == obj.Generation || matchesSlotless
	ready := readyCondition(obj.Spec, sum, everMatched)
	setCondition(obj, meta.ReadyCondition, ready.status, ready.reason, ready.message)
	switch {
	case ready.status == metav1.ConditionTrue:
		conditions.Delete(obj, meta.ReconcilingCondition)
		conditions.Delete(obj, meta.StalledCondition)
	case ready.stalled:
		conditions.MarkStalled(obj, ready.reason, "%s", line(ready.message))
	case ready.status == metav1.ConditionUnknown:
		conditions.MarkReconciling(obj, meta.ProgressingReason, "%s", line(ready.message))
	default:
		conditions.MarkReconciling(obj, meta.ProgressingWithRetryReason, "%s", line(ready.message))
	}
}

func readyCondition(spec v1alpha1.CAInjectionSpec, sum summary, everMatched bool) readiness {
	switch {
	case sum.sourceErr != nil:
		message := sum.sourceErr.Error()
		if sum.Reading.Err != nil && !sum.Reading.State.Bundle().Empty() {
			message += ". The targets keep the last good bundle"
		}
		return readiness{metav1.ConditionFalse, sum.sourceErr.Reason, message, sum.sourceErr.Permanent}

	case sum.totals.Failed > 0:
		first := sum.Targets[0]
		message := fmt.Sprintf("%s/%s: %s", path.Join(cmp.Or(first.Kind, "target"), first.Namespace), first.Name, first.Message)
		return readiness{status: metav1.ConditionFalse, reason: first.Reason, message: message + andMore(int(sum.totals.Failed)-1, "failed target")}

	case sum.pending > 0 && len(spec.Sources) == 0:
		return readiness{status: metav1.ConditionUnknown, reason: meta.ProgressingReason, message: "Removing claims from " + text.Count(sum.pending, "target")}
	case sum.pending > 0:
		return readiness{status: metav1.ConditionUnknown, reason: meta.ProgressingReason, message: "Injecting into " + text.Count(sum.pending, "target")}

	case sum.issuing:
		return readiness{status: metav1.ConditionUnknown, reason: meta.ProgressingReason, message: "Issuing the serving certificate"}

	case !everMatched:
		return readiness{status: metav1.ConditionFalse, reason: v1alpha1.TargetNotFoundReason,
			message: strings.Join(append([]string{"spec.targets matches nothing that this namespace may write; create the target, or correct spec.targets"}, sum.absent...), ". Also, ")}
	}

	message := fmt.Sprintf("Injected %s into %s",
		text.Count(len(sum.Reading.State.Bundle().Certificates()), "certificate"), text.Count(int(sum.totals.Injected), "target"))
	if sum.totals.Skipped > 0 {
		message += fmt.Sprintf(", skipped %d", sum.totals.Skipped)
	}
	if len(spec.Sources) == 0 {
		message = fmt.Sprintf("This CAInjection injects nothing, since it has no spec.sources. It only removes the claims of %s from %s, and keeps the bundles that are already there",
			cmp.Or(text.List(spec.FieldOwnership.TakeOverFrom), "nobody"), text.Count(sum.served, "target"))
	}
	if len(sum.Warnings) > 0 {
		message += ". Warning: " + strings.Join(sum.Warnings, "; ")
	}
	return readiness{status: metav1.ConditionTrue, reason: meta.SucceededReason, message: message}
}

// setSuspended freezes the status at the current generation. Were it left
// behind, suspending would fail the health check of a Kustomization.
func setSuspended(obj *v1alpha1.CAInjection) {
	obj.Status.ObservedGeneration = obj.Generation
	obj.Status.LastHandledReconcileAt = cmp.Or(obj.Annotations[meta.ReconcileRequestAnnotation], obj.Status.LastHandledReconcileAt)
	conditions.Delete(obj, meta.ReconcilingCondition)
	conditions.Delete(obj, meta.StalledCondition)
	conditions.Delete(obj, v1alpha1.ContestedCondition)
	conditions.Delete(obj, v1alpha1.GuardedCondition)
	conditions.Delete(obj, v1alpha1.VerifiedCondition)
	obj.Status.Servers = nil
	for i := range obj.Status.Targets {
		obj.Status.Targets[i].Verified = ""
	}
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
