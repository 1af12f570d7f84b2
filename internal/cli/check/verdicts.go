package check

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// readInjections leaves a broken connection for the scan to report.
func (r *run) readInjections(ctx context.Context) {
	if err := r.cluster.Read(ctx); err != nil && !disconnected(err) {
		r.note("cannot tell whether any CAInjection has seen calls fail, or keeps a bundle up to date: %v", err)
	}
	absences := sets.New[string]()
	for _, in := range r.cluster.Installations.List {
		if in.Stopped != "" {
			absences.Insert(in.Problem())
		}
	}
	for range r.cluster.CAInjections() {
		absences.Insert(r.cluster.Installations.Absence(""))
	}
	for _, absence := range sets.List(absences.Delete("")) {
		r.report.Findings = append(r.report.Findings, general(NoController, "no bundle is being updated, and the status of each CAInjection may be out of date: "+absence))
	}
}

// verdictFindings reports each slot whose calls are seen to fail.
func (r *run) verdictFindings(ctx context.Context, t *target.Target) (findings []Finding) {
	for _, slot := range t.Slots {
		verdict := r.cluster.Diagnose(ctx, t, slot).Verdict
		if !verdict.Fails() {
			continue
		}
		message := "its calls to " + slot.HostPort() + " fail: " + verdict.Message
		if verdict.Reason == v1alpha1.NoServerReason {
			message = "its calls fail, since " + verdict.Message + t.NoServerAdvice()
		}
		findings = append(findings, finding(t, slot, Warning, Problem(verdict.Reason), remark{text: message}))
	}
	return findings
}
