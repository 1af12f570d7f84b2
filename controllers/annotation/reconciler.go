// Package annotation makes an injection of each distinct cainjector annotation.
// Those have no status, so their problems become events on the targets.
package annotation

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/results"
	"cagraft.dev/cagraft/internal/events"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/target"
)

// Reconciler is to annotations what the watch is to CAInjections.
type Reconciler struct {
	Recorder    *events.Recorder
	Injections  injection.Reader
	Bundles     results.Bundles
	Summaries   results.Summaries
	Annotations injection.Annotations

	// Changed is told when an injection comes, and with nil when it goes.
	Changed func(injection.Key, *injection.Injection)

	// reported has the problems that were last sent for each annotation.
	reported results.Store[injection.Key, sets.Set[problem]]
}

// problem is a warning about a target.
type problem struct {
	about           target.Ref
	reason, message string
}

// Reconcile starts, ends or reports on the injection of one annotation.
func (r *Reconciler) Reconcile(ctx context.Context, key injection.Key) (reconcile.Result, error) {
	in := r.Injections.Get(key)
	switch summary := r.Summaries.Get(key); {
	case !r.Annotations.Serves(key.Reference()):
	case in == nil:
		in = injection.FromAnnotation(key.Reference())
		if slices.ContainsFunc(r.Injections.Targets(), func(t *target.Target) bool { return !in.Selector.Select(t).Empty() }) {
			r.Changed(key, in)
		}
	case !r.needed(in):
		r.Changed(key, nil)
		r.reported.Delete(key)
		metrics.Annotation(key.Name, 0, 0)
	case summary != nil:
		r.recordEvents(ctx, key, summary)
	}
	return reconcile.Result{}, nil
}

// needed reports whether a target has the annotation, or one that is recreated
// would miss a retiring CA.
func (r *Reconciler) needed(in *injection.Injection) bool {
	for range r.Injections.Assignments(in) {
		return true
	}
	bundle := r.Bundles.Get(in.Key)
	return bundle != nil && bundle.State.Retiring()
}

func (r *Reconciler) recordEvents(ctx context.Context, key injection.Key, summary *results.Summary) {
	problems, failed := problemsOf(key, summary)
	metrics.Annotation(key.Name, len(summary.Targets)-failed, failed)
	for p := range problems.Difference(r.reported.Get(key)) {
		if t, _ := r.Injections.Target(p.about); t != nil {
			r.Recorder.Record(ctx, t.Kind.GVK(), t, events.Event{Type: corev1.EventTypeWarning, Reason: p.reason, Message: p.message})
		}
	}
	r.reported.Set(key, problems)
}

func problemsOf(key injection.Key, summary *results.Summary) (problems sets.Set[problem], failed int) {
	problems = sets.New[problem]()
	for _, row := range summary.Targets {
		about := target.Ref{Kind: target.KindNamed(row.Kind), Name: row.Name}
		switch err := summary.Bundle.Err; {
		case err != nil:
			problems.Insert(problem{about, err.Reason, key.Name + ": " + err.Error()})
			failed++
		case row.State == v1alpha1.TargetFailed:
			problems.Insert(problem{about, row.Reason, row.Message})
			failed++
		default:
			for _, warning := range summary.Warnings {
				problems.Insert(problem{about, v1alpha1.BundleWarningReason, warning})
			}
		}
	}
	for _, c := range summary.Conflicts {
		if c.Reason == v1alpha1.InjectorRunningReason {
			c.Message = "cainjector still serves this target; turn it off"
		}
		problems.Insert(problem{c.Target, v1alpha1.ContestedCondition, c.Message})
	}
	for _, b := range summary.Blockers {
		problems.Insert(problem{b.Target.Ref(), b.Reason, b.Message})
	}
	for _, c := range summary.Calls {
		if c.Fails() {
			problems.Insert(problem{c.Target.Ref(), c.Reason, c.Describe()})
		}
	}
	return problems, failed
}
