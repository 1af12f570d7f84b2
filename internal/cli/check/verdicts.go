package check

import (
	"context"
	"slices"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// failingServer is one to which a CAInjection has seen calls fail.
type failingServer struct {
	v1alpha1.ServerStatus

	injection state.Inferred
}

// fails is false for a target that calls the server with a better bundle than another does.
func (s failingServer) fails(t *target.Target, slot target.Slot) bool {
	if s.Address != slot.HostPort() || !s.injection.For(t).Selector.Selects(t, slot) {
		return false
	}
	verdict := s.injection.Row(t).Verified
	return verdict == "" || verify.Status(verdict) == metav1.ConditionFalse
}

// readInjections leaves a broken connection for the scan to report.
func (r *run) readInjections(ctx context.Context) {
	err := kube.EachCAInjection(ctx, r.Client, "", func(obj *v1alpha1.CAInjection) {
		r.keepers.add(obj)
		for _, server := range obj.Status.Servers {
			if conditions.IsFalse(obj, v1alpha1.VerifiedCondition) && verify.Status(server.Reason) == metav1.ConditionFalse {
				r.failing = append(r.failing, failingServer{server, state.Infer(obj)})
			}
		}
	})
	r.keepers.known, r.keepers.uninstalled = err == nil, kube.Uninstalled(ctx, r.Client)
	if err != nil && !disconnected(err) {
		r.note("cannot tell whether any CAInjection has seen calls fail, or keeps a bundle up: %v", err)
	}
}

func (r *run) verdictFindings(t *target.Target) (findings []Finding) {
	for _, slot := range t.Slots {
		if i := slices.IndexFunc(r.failing, func(s failingServer) bool { return s.fails(t, slot) }); i >= 0 {
			server := r.failing[i]
			findings = append(findings, finding(t, slot, Warning, Problem(server.Reason),
				remark{text: server.injection.Key.Describe() + " sees calls to " + server.Address + " fail: " + server.Message}))
		}
	}
	return findings
}
