package status

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/deadline"
	"cagraft.dev/cagraft/internal/digest"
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

// reportOnTargets is for an annotation. Its status is kept in memory, for the metrics and the
// InjectionTable, and its new problems become events on the targets. It returns when to report again, if ever.
func (r *Reconciler) reportOnTargets(ctx context.Context, s snapshot, sum summary) time.Time {
	key := s.injection.Key
	known, obj := r.tracked.Get(key), &v1alpha1.CAInjection{}
	obj.Name, obj.Status.Servers, obj.Status.Bundle = key.Name, r.State.Verdicts.Get(key), s.reading.State.Status()
	setGuarded(obj, s, sum)
	setOwnershipReleased(obj, sum)
	setStorageMigrated(obj, s.stored)
	next := deadline.Earliest(setContested(obj, s, sum), setVerified(obj, s, sum))
	if digest.Of(obj.Status.Servers) != digest.Of(r.State.Verdicts.Get(key)) {
		r.State.Verdicts.Set(key, obj.Status.Servers)
	}

	problems, failed := sum.problems(key, r.State.Kinds)
	metrics.Annotation(key.Name, len(sum.Targets)-failed, failed)
	metrics.Status(obj)
	sum.export(key, s.now)

	news := problems.Difference(r.reported.Set(key, problems))
	raised, failing, due := known.alarms.next(sum.Calls, s.now)
	r.tracked.Set(key, tracked{alarms: raised})
	for _, c := range failing {
		news.Insert(problem{c.Target.Ref(), c.Reason, c.Describe()})
	}
	for p := range news {
		if t, _ := r.State.Target(p.about); t != nil {
			r.Recorder.Record(ctx, t.Kind.GVK(), t, kube.Event{Type: corev1.EventTypeWarning, Reason: p.reason, Message: p.message})
		}
	}
	return deadline.Earliest(next, due)
}

// problems also counts the targets that have failed.
func (sum *summary) problems(key state.Key, kinds target.Kinds) (problems sets.Set[problem], failed int) {
	problems = sets.New[problem]()
	for _, row := range sum.Targets {
		about := kinds.RefOf(row)
		err := sum.Reading.Err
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
			c.Message = "cainjector still serves this target; turn cainjector off"
		}
		problems.Insert(problem{c.Target, v1alpha1.ContestedCondition, c.Message})
	}
	for _, b := range sum.Blockers {
		problems.Insert(problem{b.Target.Ref(), b.Reason, b.Message})
	}
	return problems, failed
}
