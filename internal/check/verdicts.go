package check

import (
	"context"
	"slices"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// failingServer is one to which a CAInjection has seen calls fail.
type failingServer struct {
	v1alpha1.ServerStatus

	injection *injection.Injection
	rows      []v1alpha1.TargetStatus
}

// fails is false for a target that calls the server with a better bundle than another does.
func (s failingServer) fails(t *target.Target, slot target.Slot) bool {
	return s.Address == slot.HostPort() && selects(s.injection, t, slot) && !slices.ContainsFunc(s.rows, func(row v1alpha1.TargetStatus) bool {
		return row.Kind == t.Kind.Name && row.Name == t.Name && row.Verified != "" && verify.Status(row.Verified) != metav1.ConditionFalse
	})
}

// readVerdicts leaves a broken connection for the scan to report.
func (r *run) readVerdicts(ctx context.Context) {
	err := injection.Each(ctx, r.Client, "", func(obj *v1alpha1.CAInjection) {
		for _, server := range obj.Status.Servers {
			if conditions.IsFalse(obj, v1alpha1.VerifiedCondition) && verify.Status(server.Reason) == metav1.ConditionFalse {
				// It has a verdict only for what the controller lets it serve.
				r.failing = append(r.failing, failingServer{server, injection.Compile(obj, []string{obj.Namespace}), obj.Status.Targets})
			}
		}
	})
	if err != nil && !disconnected(err) {
		r.note("cannot tell whether any CAInjection has seen calls fail: %v", err)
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
