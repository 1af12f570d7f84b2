package check

import (
	"time"

	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/target"
)

// bundleFindings reads each bundle as the API server would.
func bundleFindings(t *target.Target, now time.Time, notice time.Duration) []Finding {
	var findings []Finding
	for _, slot := range t.Slots {
		if problem, message := diagnosis.BundleProblem(slot, now, notice); problem != "" {
			findings = append(findings, finding(t, slot, Warning, problem, remark{text: message}))
		}
	}
	return findings
}

// keyFindings reports a ConfigMap or Secret that asks for a bundle, and cannot take one.
func keyFindings(t *target.Target) []Finding {
	if !t.Skip.Fails {
		return nil
	}
	return []Finding{finding(t, target.Slot{}, Warning, Problem(t.Skip.Reason), remark{text: t.Skip.Message})}
}
