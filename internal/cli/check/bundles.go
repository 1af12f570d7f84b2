package check

import (
	"fmt"
	"time"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

const ifSelected = ". If a CAInjection selects it already, 'cagraft explain' has the cause"

// bundleFindings reads each bundle as the API server would.
func bundleFindings(t *target.Target, now time.Time, notice time.Duration) []Finding {
	var findings []Finding
	for _, slot := range t.Slots {
		if problem, message := BundleProblem(slot, now, notice); problem != "" {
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

// BundleProblem is empty for a bundle that is usable, and does not expire within the notice.
func BundleProblem(slot target.Slot, now time.Time, notice time.Duration) (Problem, string) {
	trusted, clean := bundle.Trusted(slot.Value())
	switch {
	case slot.Kind.Keyed && trusted.Empty():
		return MissingBundle, "its label asks for a bundle, and it has none; select it in a CAInjection, with the component " + slot.Kind.Component() + ifSelected
	case slot.Value() == "" && !slot.NeedsBundle():
		return "", "" // a URL may have a public certificate
	case slot.Value() == "":
		return MissingBundle, "it calls Service " + slot.Service.String() + " but has no caBundle; inject one" + ifSelected
	case trusted.Empty():
		return InvalidBundle, "the caBundle has no certificate; inject one, and remove any placeholder from the manifest" + ifSelected
	case !clean:
		return InvalidBundle, "the caBundle has a block that is no certificate; replace it"
	}

	first, overdue := trusted.FirstOverdue(notice)
	subject, date := text.Line(first.Subject, 80), first.NotAfter.UTC().Format(time.RFC3339)
	switch {
	case first.Expired(now):
		return ExpiredBundle, fmt.Sprintf(`certificate "%s" expired %s; renew or remove it`, subject, date)
	case now.After(overdue):
		return ExpiringBundle, fmt.Sprintf(`certificate "%s" expires %s; renew it, and %s`, subject, date, bundle.RenewedCARemedy)
	}
	return "", ""
}
