package controllers

import (
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// dispute is a contested target, as the Contested condition gives it.
type dispute struct {
	about           target.Ref
	reason, message string
}

// setContested returns when to look at the condition again, if ever.
func (c *controller) setContested(obj *v1alpha1.CAInjection, res *resolution, r report) time.Duration {
	key := client.ObjectKeyFromObject(obj)
	if len(r.disputes) > 0 {
		c.disputed.set(key, true)
		setCondition(obj, v1alpha1.ContestedCondition, metav1.ConditionTrue, r.disputes[0].reason,
			r.disputes[0].message+andMore(len(r.disputes)-1, "contested target"))
		return 0
	}

	// A condition from before a restart, or from another replica, rests on
	// overwrites that this process did not see. It gets its hour.
	old := conditions.Get(obj, v1alpha1.ContestedCondition)
	if old == nil {
		c.disputed.delete(key)
		return 0
	}
	if ours, _ := c.disputed.get(key); !ours && old.ObservedGeneration == obj.Generation &&
		(res.request == "" || res.request == obj.Status.LastHandledReconcileAt) &&
		(old.Reason != v1alpha1.InjectorRunningReason || r.annotated) {
		since := slices.MaxFunc([]time.Time{old.LastTransitionTime.Time, c.started}, time.Time.Compare)
		if left := since.Add(contestMemory).Sub(c.Clock.Now()); left > 0 {
			return left
		}
	}
	conditions.Delete(obj, v1alpha1.ContestedCondition)
	return 0
}

// explain returns the reason and the message of the Contested condition.
func (r rival) explain(t *target.Target) (reason, message string) {
	switch {
	case r.annotated:
		return v1alpha1.InjectorRunningReason, fmt.Sprintf("%s: field manager %q takes its claim back each time; %s",
			t.Ref(), r.manager, t.AnnotationRemedy())
	case r.deployer:
		return v1alpha1.PlaceholderReason, fmt.Sprintf("%s: its deployer %q overwrites the bundle; %s", t.Ref(), r.manager, t.PlaceholderRemedy())
	case r.manager != "":
		return v1alpha1.OverwrittenReason, fmt.Sprintf("%s: field manager %q keeps writing caBundle; stop it from doing so, or deselect the slot",
			t.Ref(), r.manager)
	}
	return v1alpha1.OverwrittenReason, fmt.Sprintf("%s: a writer that leaves no trace in managedFields keeps changing caBundle; "+
		"find it in the API server's audit log and stop it, or deselect the slot", t.Ref())
}
