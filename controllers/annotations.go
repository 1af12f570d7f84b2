package controllers

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// With --cert-manager-annotations, each distinct annotation is an injection of
// its own. It has no namespace and no status, and loses to every CAInjection.

func (in *injection) annotation() bool { return in.key.Namespace == "" }

// enrolAnnotation puts the target's annotation on the roster.
func (c *controller) enrolAnnotation(t *target.Target) {
	reference := t.Reference()
	if !c.CertManagerAnnotations || reference == (target.Reference{}) {
		return
	}
	in := &injection{
		key:       client.ObjectKey{Name: reference.String()},
		reference: reference,
		selector:  reference.Selector(),
		policy:    ssa.Policy(v1alpha1.DefaultSpec().FieldOwnership),
	}
	if c.roster.add(in) {
		c.bundles.add(in.key)
	}
}

// unused reports whether no target has the annotation, and none that is
// recreated would miss a retiring CA.
func (c *controller) unused(in *injection) bool {
	return in.annotation() && (in.last == nil || !in.last.state.Retiring()) && len(c.selectedBy(in)) == 0
}

// dropIfUnused takes such an annotation off the roster.
func (c *controller) dropIfUnused(in *injection) *injection {
	if in == nil || !c.unused(in) {
		return in
	}
	c.roster.remove(in.key)
	c.wakeTargetsOf(in) // one may have come just now
	return nil
}

// problem is an event about a target.
type problem struct {
	about           target.Ref
	reason, message string
}

// reportAnnotation stands in for the status, with events on the targets.
func (c *controller) reportAnnotation(ctx context.Context, in *injection, r report) {
	res := in.resolved()
	if c.unused(in) {
		c.bundles.add(in.key)
	}

	problems := sets.New[problem]()
	failed := 0
	for _, row := range r.targets {
		about := target.Ref{Kind: target.KindNamed(row.Kind), Name: row.Name}
		switch {
		case res.err != nil:
			problems.Insert(problem{about, res.err.Reason, line(in.key.Name + ": " + res.err.Error())})
		case row.State == v1alpha1.TargetFailed:
			problems.Insert(problem{about, row.Reason, row.Message})
		default:
			for _, warning := range res.warnings {
				problems.Insert(problem{about, v1alpha1.BundleWarningReason, line(warning)})
			}
			continue
		}
		failed++
	}
	for _, d := range r.disputes {
		if d.reason == v1alpha1.InjectorRunningReason {
			d.message = "cainjector still serves this target; turn it off, then restart cagraft"
		}
		problems.Insert(problem{d.about, v1alpha1.ContestedCondition, line(d.message)})
	}

	metrics.Annotation(in.key.Name, len(r.targets)-failed, failed)
	known, _ := c.problems.get(in.key)
	c.problems.set(in.key, problems)
	c.news.take(in.key)
	for p := range problems.Difference(known) {
		if t := c.inventory.Get(p.about).Target; t != nil {
			about := &corev1.ObjectReference{APIVersion: t.Kind.Resource.GroupVersion().String(), Kind: t.Kind.Name, Name: t.Name, UID: t.UID}
			c.targetOutbox.send(ctx, about, corev1.EventTypeWarning, p.reason, p.message)
		}
	}
}
