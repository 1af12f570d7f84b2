package check

import (
	"context"
	"slices"

	"cagraft.dev/cagraft/internal/target"
)

// referenceFindings reports the Services, ports, endpoints and Certificates that a target needs, and that are not there.
func (r *run) referenceFindings(ctx context.Context, t *target.Target) (findings []Finding) {
	for _, slot := range t.Slots {
		if absence := r.absence(ctx, t, slot); absence != "" {
			findings = append(findings, finding(t, slot, Warning, NoServer, remark{text: "its calls fail, since " + absence + t.NoServerAdvice()}))
		}
	}
	// A CAInjection makes the annotation moot.
	needsAnnotation := slices.ContainsFunc(t.Slots, func(slot target.Slot) bool { return r.cluster.Selecting(t, slot) == nil })
	if missing := r.inventory.MissingCertificate(ctx, t); missing != "" && needsAnnotation {
		findings = append(findings, finding(t, target.Slot{}, Warning, SourceNotFound, remark{text: missing}))
	}
	return findings
}

// absence says why a slot has no server, where no verdict does.
func (r *run) absence(ctx context.Context, t *target.Target, slot target.Slot) string {
	switch {
	case t.Kind == target.CRD && slot.Service.Name != "" && !slot.NeedsBundle():
		return "Service " + slot.Service.String() + " is the API server itself, which converts nothing; name the webhook's Service, unless the operator sets the Service itself"
	case r.inventory.Manifests != nil && slot.NeedsBundle():
		return r.inventory.MissingService(ctx, slot.Address)
	}
	return ""
}
