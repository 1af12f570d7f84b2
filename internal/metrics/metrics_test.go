package metrics

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// series returns a line for each of cagraft's gauges and counters that has this label value. The line has the
// name without its prefix, the values of the labels other than that one and the namespace, and the value.
func series(g Gomega, labelValue string) (lines []string) {
	families, err := runtimemetrics.Registry.Gather()
	g.Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			words := []string{strings.TrimPrefix(family.GetName(), "cagraft_")}
			for _, label := range metric.GetLabel() {
				if label.GetName() != "namespace" {
					words = append(words, label.GetValue())
				}
			}
			if i := slices.Index(words, labelValue); i >= 0 {
				value := metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
				lines = append(lines, fmt.Sprint(strings.Join(slices.Delete(words, i, i+1), " "), " ", value))
			}
		}
	}
	return lines
}

func at(seconds int64) metav1.Time { return metav1.NewTime(time.Unix(seconds, 0)) }

// recordAll gives a CAInjection every series that it can have.
func recordAll(key client.ObjectKey) {
	obj := &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	obj.Status.Conditions = []metav1.Condition{
		{Type: meta.ReadyCondition, Status: metav1.ConditionTrue},
		{Type: v1alpha1.VerifiedCondition, Status: metav1.ConditionUnknown},
		{Type: v1alpha1.ContestedCondition, Status: metav1.ConditionTrue},
	}
	obj.Status.Totals = &v1alpha1.TargetTotals{Injected: 3, Skipped: 2, Failed: 1}
	obj.Status.Bundle = &v1alpha1.BundleStatus{NearestExpiry: at(900)}
	obj.Status.Servers = []v1alpha1.ServerStatus{{NotAfter: at(500), OverdueAt: at(200)}, {NotAfter: at(400), OverdueAt: at(300)}, {}}
	Status(obj)
	Overdue(key, at(800).Time)
	Slots(key, map[metav1.ConditionStatus]int{metav1.ConditionTrue: 4}, 5)
	AtRisk(key, 6, 7)
}

func TestTheSeriesOfACAInjection(t *testing.T) {
	all := []string{
		"condition Ready 1", "condition Verified 0", "condition Contested 1",
		"targets Injected 3", "targets Skipped 2", "targets Failed 1",
		"bundle_expiry_timestamp_seconds 900", "bundle_overdue_timestamp_seconds 800",
		"serving_certificate_expiry_timestamp_seconds 400", "serving_certificate_overdue_timestamp_seconds 200",
		"slots True 4", "cas_held_back 5", "crds_at_risk true 6", "crds_at_risk unknown 7",
	}
	key, neighbour := client.ObjectKey{Namespace: "team", Name: "main"}, client.ObjectKey{Namespace: "team", Name: "neighbour"}
	recordAll(neighbour)

	for name, test := range map[string]struct {
		change      func()
		gone, added []string
	}{
		"nothing changes": {change: func() {}},
		"the status is emptied": {
			change: func() {
				Status(&v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}})
			},
			gone: []string{
				"condition Ready 1", "condition Verified 0", "condition Contested 1", "bundle_expiry_timestamp_seconds 900",
				"serving_certificate_expiry_timestamp_seconds 400", "serving_certificate_overdue_timestamp_seconds 200",
			},
			added: []string{"condition Contested 0"},
		},
		"no certificate can become overdue": {change: func() { Overdue(key, time.Time{}) }, gone: []string{"bundle_overdue_timestamp_seconds 800"}},
		"there are no verdicts":             {change: func() { Slots(key, nil, 0) }, gone: []string{"slots True 4", "cas_held_back 5"}, added: []string{"cas_held_back 0"}},
		"it is deleted":                     {change: func() { Forget(key) }, gone: all},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			recordAll(key)
			test.change()
			kept := slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(test.gone, line) })
			g.Expect(series(g, key.Name)).To(ConsistOf(slices.Concat(kept, test.added)))
			g.Expect(series(g, neighbour.Name)).To(ConsistOf(all))
		})
	}
}

func TestAnAnnotationHasSeriesOnlyWhileItHasTargets(t *testing.T) {
	g := NewWithT(t)
	const reference = target.InjectFromSecret + "=team/ca"
	Annotation(reference, 0, 2)
	g.Expect(series(g, reference)).To(ConsistOf("annotated_targets Injected 0", "annotated_targets Failed 2"))
	Annotation(reference, 0, 0)
	g.Expect(series(g, reference)).To(BeEmpty())
}

func TestTheSeriesOfAKindStartAtZero(t *testing.T) {
	g := NewWithT(t)
	g.Expect(series(g, target.CRD.Name)).To(ConsistOf("repairs_total 0", "guard_failing 0"))
	g.Expect(series(g, target.Secret.Name)).To(ConsistOf("repairs_total 0"))
}
