package check

import (
	"context"
	"slices"

	"cagraft.dev/cagraft/internal/endpoints"
	"cagraft.dev/cagraft/internal/target"
)

// referenceFindings reports the Services, ports, endpoints and Certificates that a target needs, and that are not there.
func (r *run) referenceFindings(ctx context.Context, t *target.Target) (findings []Finding) {
	for _, slot := range t.Slots {
		if absence := r.absence(ctx, slot.Address); absence != "" {
			findings = append(findings, finding(t, slot, Warning, NoServer, remark{text: "its calls fail, since " + absence + t.NoServerAdvice()}))
		}
	}
	// A CAInjection makes the annotation moot.
	needsAnnotation := slices.ContainsFunc(t.Slots, func(slot target.Slot) bool {
		_, selected := r.keepers.selecting(t, slot)
		return !selected
	})
	if missing := r.inventory.MissingCertificate(ctx, t); missing != "" && needsAnnotation {
		findings = append(findings, finding(t, target.Slot{}, Warning, SourceNotFound, remark{text: missing}))
	}
	return findings
}

// absence asks the cluster once for each address.
func (r *run) absence(ctx context.Context, a target.Address) string {
	if !a.NeedsBundle() {
		return ""
	}
	if r.inventory.Manifests != nil {
		return r.inventory.MissingService(ctx, a)
	}
	absence, known := r.absences[a]
	if !known {
		found, err := endpoints.Find(ctx, r.Client, a)
		if err != nil {
			r.note("cannot tell of each Service whether it has a server; get the permission to read Services and EndpointSlices")
		}
		absence, r.absences[a] = found.Absence, found.Absence
	}
	return absence
}
