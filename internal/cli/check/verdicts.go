package check

import (
	"context"
	"slices"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/installation"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// fails returns the stored verdict of an injection on a slot, if that is False. It is not for
// a target that calls the server with a better bundle than another does.
func fails(in state.Inferred, t *target.Target, slot target.Slot) (server v1alpha1.ServerStatus, failing bool) {
	servers := in.Object.Status.Servers
	i := slices.IndexFunc(servers, func(s v1alpha1.ServerStatus) bool { return s.Address == slot.HostPort() })
	// Whether there is a server is looked up afresh.
	if i < 0 || verify.Status(servers[i].Reason) != metav1.ConditionFalse || servers[i].Reason == v1alpha1.NoServerReason {
		return server, false
	}
	own := in.Row(t).Verified
	if own == "" {
		return servers[i], in.For(t).Selector.Selects(t, slot) || in.Key.Kind == state.CAInjection && slot.Service.Namespace == in.Key.Namespace
	}
	return servers[i], verify.Status(own) == metav1.ConditionFalse
}

// readInjections leaves a broken connection for the scan to report.
func (r *run) readInjections(ctx context.Context) {
	r.installations = installation.Read(ctx, r.Client)
	absences := sets.New[string]()
	for _, in := range r.installations.List {
		if in.Stopped != "" {
			absences.Insert(in.Problem())
		}
	}
	err := kube.EachCAInjection(ctx, r.Client, "", func(obj *v1alpha1.CAInjection) {
		r.keepers.add(obj)
		if absence := r.installations.Absence(""); absence != "" {
			absences.Insert(absence)
		} else if conditions.IsFalse(obj, v1alpha1.VerifiedCondition) {
			r.failing = append(r.failing, state.Infer(obj))
		}
	})
	r.keepers.known, r.keepers.uninstalled = err == nil, r.installations.Uninstalled()
	if err != nil && !disconnected(err) {
		r.note("cannot tell whether any CAInjection has seen calls fail, or keeps a bundle up: %v", err)
	}
	for _, absence := range sets.List(absences) {
		r.report.Findings = append(r.report.Findings, general(NoController, "no bundle is kept up, and no stored status tells the present: "+absence))
	}
}

func (r *run) verdictFindings(t *target.Target) (findings []Finding) {
	injections := r.failing
	if t.InjectorAnnotation() != "" {
		injections = append(slices.Clip(injections), r.installations.Annotation(t.Reference()))
	}
	for _, slot := range t.Slots {
		for _, in := range injections {
			if server, failing := fails(in, t, slot); failing {
				findings = append(findings, finding(t, slot, Warning, Problem(server.Reason),
					remark{text: "the controller sees calls to " + server.Address + " fail, for " + in.Key.Describe() + ": " + server.Message}))
				break
			}
		}
	}
	return findings
}
