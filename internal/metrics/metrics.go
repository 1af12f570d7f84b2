// Package metrics defines what cagraft exports to Prometheus.
package metrics

import (
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/deadline"
	"cagraft.dev/cagraft/internal/target"
)

var (
	factory = promauto.With(runtimemetrics.Registry)

	condition = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cagraft_condition", Help: "1 if the condition of a CAInjection is True, else 0.",
	}, []string{"namespace", "name", "type"})
	targets = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cagraft_targets", Help: "The targets of a CAInjection, by state.",
	}, []string{"namespace", "name", "state"})
	expiry = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cagraft_bundle_expiry_timestamp_seconds", Help: "When the first certificate of a CAInjection's sources expires.",
	}, []string{"namespace", "name"})
	slots = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cagraft_slots", Help: "The number of slots that a CAInjection serves, by whether their servers are verified.",
	}, []string{"namespace", "name", "verified"})
	servingExpiry = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cagraft_serving_certificate_expiry_timestamp_seconds", Help: "When the first serving certificate of a CAInjection's slots expires.",
	}, []string{"namespace", "name"})
	overdue = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cagraft_bundle_overdue_timestamp_seconds", Help: "The time by which a certificate of a CAInjection's sources should have been renewed.",
	}, []string{"namespace", "name"})
	servingOverdue = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cagraft_serving_certificate_overdue_timestamp_seconds", Help: "The time by which a serving certificate of a CAInjection's slots should have been renewed.",
	}, []string{"namespace", "name"})
	heldBack = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cagraft_cas_held_back", Help: "The CAs that a CAInjection keeps past their overlap, since a server still needs them.",
	}, []string{"namespace", "name"})
	atRisk = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cagraft_crds_at_risk", Help: "The CRDs of a CAInjection or annotation whose objects may lose data because of a claim or an old stored version.",
	}, []string{"namespace", "name", "force"})
	annotated = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cagraft_annotated_targets", Help: "The targets that are served for one of cainjector's annotations, by state.",
	}, []string{"annotation", "state"})
	repairs = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "cagraft_repairs_total", Help: "Writes that undid another writer's change to a slot.",
	}, []string{"kind"})
	guardFailing = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cagraft_guard_failing", Help: "1 if slots of this kind are marked and no dry run shows that the API server keeps their bundles, else 0.",
	}, []string{"kind"})
	claims = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "cagraft_claim_duration_seconds", Help: "The time from sending a write to the reply to its release, within which cagraft held a claim.",
		Buckets: []float64{.005, .01, .015, .02, .03, .04, .05, .075, .1, .15, .25, .5, 1, 5, 30},
	})

	states         = []v1alpha1.TargetState{v1alpha1.TargetInjected, v1alpha1.TargetSkipped, v1alpha1.TargetFailed}
	conditionTypes = []string{meta.ReadyCondition, v1alpha1.OwnershipReleasedCondition, v1alpha1.GuardedCondition, v1alpha1.VerifiedCondition, v1alpha1.StorageMigratedCondition}
)

func init() {
	// Start each counter at zero. Otherwise increase() would miss the first repair.
	for _, kind := range slices.Concat(target.BuiltIn, target.Keyed) {
		repairs.WithLabelValues(kind.Name)
	}
	for _, kind := range target.BuiltIn {
		guardFailing.WithLabelValues(kind.Name)
	}
}

// Status records the status of a CAInjection, or of an annotation, which has no namespace.
func Status(obj *v1alpha1.CAInjection) {
	key := client.ObjectKeyFromObject(obj)
	condition.WithLabelValues(obj.Namespace, obj.Name, v1alpha1.ContestedCondition).Set(oneIf(conditions.IsTrue(obj, v1alpha1.ContestedCondition)))
	for _, conditionType := range conditionTypes {
		if conditions.Has(obj, conditionType) {
			condition.WithLabelValues(obj.Namespace, obj.Name, conditionType).Set(oneIf(conditions.IsTrue(obj, conditionType)))
		} else {
			condition.DeleteLabelValues(obj.Namespace, obj.Name, conditionType)
		}
	}
	var end, due time.Time
	for _, server := range obj.Status.Servers {
		end, due = deadline.Earliest(end, server.NotAfter.Time), deadline.Earliest(due, server.OverdueAt.Time)
	}
	setTime(servingExpiry, key, end)
	setTime(servingOverdue, key, due)
	if totals := obj.Status.Totals; totals != nil {
		for i, count := range []int32{totals.Injected, totals.Skipped, totals.Failed} {
			targets.WithLabelValues(obj.Namespace, obj.Name, string(states[i])).Set(float64(count))
		}
	}
	setTime(expiry, key, ptr.Deref(obj.Status.Bundle, v1alpha1.BundleStatus{}).NearestExpiry.Time)
}

// Overdue records from when a certificate of the sources should have been renewed.
func Overdue(key client.ObjectKey, at time.Time) { setTime(overdue, key, at) }

// setTime removes the series for the zero time.
func setTime(gauge *prometheus.GaugeVec, key client.ObjectKey, at time.Time) {
	if at.IsZero() {
		gauge.DeleteLabelValues(key.Namespace, key.Name)
	} else {
		gauge.WithLabelValues(key.Namespace, key.Name).Set(float64(at.Unix()))
	}
}

// Slots records how many slots of a CAInjection have each verdict, and how many CAs it holds back. Nil verdicts
// remove the series of the slots.
func Slots(key client.ObjectKey, verdicts map[metav1.ConditionStatus]int, held int) {
	if verdicts == nil {
		slots.DeletePartialMatch(prometheus.Labels{"namespace": key.Namespace, "name": key.Name})
	}
	for status, count := range verdicts {
		slots.WithLabelValues(key.Namespace, key.Name, string(status)).Set(float64(count))
	}
	heldBack.WithLabelValues(key.Namespace, key.Name).Set(float64(held))
}

// AtRisk records how many CRDs a blocked deployer would delete, and how many CRDs have a deployer that cannot be read.
func AtRisk(key client.ObjectKey, forced, unknown int) {
	atRisk.WithLabelValues(key.Namespace, key.Name, "true").Set(float64(forced))
	atRisk.WithLabelValues(key.Namespace, key.Name, "unknown").Set(float64(unknown))
}

// Annotation records the targets of an annotation. If there are none, it removes the annotation's series.
func Annotation(reference string, injected, failed int) {
	if injected+failed == 0 {
		annotated.DeletePartialMatch(prometheus.Labels{"annotation": reference})
		return
	}
	annotated.WithLabelValues(reference, string(v1alpha1.TargetInjected)).Set(float64(injected))
	annotated.WithLabelValues(reference, string(v1alpha1.TargetFailed)).Set(float64(failed))
}

// Forget removes the series of a CAInjection.
func Forget(key client.ObjectKey) {
	for _, gauge := range []*prometheus.GaugeVec{condition, targets, expiry, atRisk, slots, servingExpiry, overdue, servingOverdue, heldBack} {
		gauge.DeletePartialMatch(prometheus.Labels{"namespace": key.Namespace, "name": key.Name})
	}
}

// GuardFailing records the state of the guard.
func GuardFailing(kind *target.Kind, failing bool) {
	guardFailing.WithLabelValues(kind.Name).Set(oneIf(failing))
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// Repaired counts a repair.
func Repaired(kind *target.Kind) { repairs.WithLabelValues(kind.Name).Inc() }

// ClaimHeld records the time between a write and its release.
func ClaimHeld(d time.Duration) { claims.Observe(d.Seconds()) }
