package check

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// settleMarks reports the marks whose injection no longer serves the slot, and removes them if asked to.
// The guard would keep their bundles for ever.
func (r *run) settleMarks(ctx context.Context) {
	for _, t := range r.marked {
		causes := map[target.Mark]string{}
		for _, slot := range t.Slots {
			if cause := r.whyStale(ctx, t, slot); cause != "" {
				causes[slot.Mark] = cause
			}
		}
		if len(causes) == 0 {
			continue
		}
		result, remedy := r.mend(t, "remove the mark", "removed the mark", func() error {
			_, err := r.Manager.Settle(ctx, t, func(t *target.Target) (plan ssa.Plan) {
				for _, slot := range t.Slots {
					plan = append(plan, ssa.Decision{Slot: slot, Unmark: causes[slot.Mark] != ""})
				}
				return plan
			})
			return err
		})
		for _, slot := range t.Slots {
			if causes[slot.Mark] != "" {
				r.report.Findings = append(r.report.Findings, finding(t, slot, result, StaleMark,
					remark{text: "it is marked for the guard, but " + causes[slot.Mark] + "; " + remedy}))
			}
		}
	}
}

// whyStale is empty if the mark's injection still serves the slot, or may.
func (r *run) whyStale(ctx context.Context, t *target.Target, slot target.Slot) string {
	if !slot.Guarded() {
		return ""
	}
	by := slot.Mark.InjectedBy
	in := state.InferAnnotation(target.ParseReference(by))
	if !strings.Contains(by, "=") {
		namespace, name, _ := strings.Cut(by, "/")
		if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
			return "the mark names no CAInjection"
		}
		// The list is older than the mark may be, so only a new read can show that the mark is stale.
		key := client.ObjectKey{Namespace: namespace, Name: name}
		if listed := r.cluster.CAInjection(key); listed != nil && whyNotServed(listed.Inferred, t, slot) == "" {
			return ""
		}
		by = "CAInjection " + by
		var err error
		in, err = r.injection(ctx, key)
		if apierrors.IsNotFound(err) {
			return by + " does not exist"
		} else if err != nil {
			return ""
		}
	}
	if why := whyNotServed(in, t, slot); why != "" {
		return text.Line(by, 400) + " " + why
	}
	return ""
}

func whyNotServed(in state.Inferred, t *target.Target, slot target.Slot) string {
	switch {
	case !in.Guards():
		return "is suspended, or has onConflict: Yield"
	case !in.For(t).Selector.Selects(t, slot):
		return "does not select it"
	}
	return ""
}

type readInjection struct {
	injection state.Inferred
	err       error
}

func (r *run) injection(ctx context.Context, key client.ObjectKey) (state.Inferred, error) {
	read, known := r.injections[key]
	if !known {
		obj := &v1alpha1.CAInjection{}
		read.err = r.Client.Get(ctx, key, obj)
		if read.err == nil {
			read.injection = state.Infer(obj)
		} else if !apierrors.IsNotFound(read.err) {
			r.note("cannot tell whether CAInjection %s still serves the slots that it marked: %v", key, read.err)
		}
		r.injections[key] = read
	}
	return read.injection, read.err
}
