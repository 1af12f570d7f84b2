package status

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// problem is a warning about a target.
type problem struct {
	about           target.Ref
	reason, message string
}

// reportOnTargets is for an annotation, which has no status. Its new problems become events on the targets.
func (r *Reconciler) reportOnTargets(ctx context.Context, key state.Key, sum summary) {
	problems, failed := sum.problems(key, r.State.Kinds)
	metrics.Annotation(key.Name, len(sum.Targets)-failed, failed)
	earlier := r.reported.Set(key, problems)
	for p := range problems.Difference(earlier) {
		if t, _ := r.State.Target(p.about); t != nil {
			r.Recorder.Record(ctx, t.Kind.GVK(), t, kube.Event{Type: corev1.EventTypeWarning, Reason: p.reason, Message: p.message})
		}
	}
}

// problems also counts the targets that have failed.
func (sum *summary) problems(key state.Key, kinds target.Kinds) (problems sets.Set[problem], failed int) {
	problems = sets.New[problem]()
	for _, row := range sum.Targets {
		about := target.Ref{Kind: kinds.Named(row.Kind), Name: row.Name}
		err := sum.Bundle.Err
		switch {
		case err != nil:
			problems.Insert(problem{about, err.Reason, key.Name + ": " + err.Error()})
			failed++
		case row.State == v1alpha1.TargetFailed:
			problems.Insert(problem{about, row.Reason, row.Message})
			failed++
		default:
			for _, warning := range sum.Warnings {
				problems.Insert(problem{about, v1alpha1.BundleWarningReason, warning})
			}
		}
	}
	for _, c := range sum.Conflicts {
		if c.Reason == v1alpha1.InjectorRunningReason {
			c.Message = "cainjector still serves this target; turn it off"
		}
		problems.Insert(problem{c.Target, v1alpha1.ContestedCondition, c.Message})
	}
	for _, b := range sum.Blockers {
		problems.Insert(problem{b.Target.Ref(), b.Reason, b.Message})
	}
	for _, c := range sum.Calls {
		if c.Fails() {
			problems.Insert(problem{c.Target.Ref(), c.Reason, c.Describe()})
		}
	}
	return problems, failed
}
