package diagnosis

import (
	"fmt"
	"time"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// Problem names what is wrong with a target or a slot.
type Problem string

// The problems that a bundle can have.
const (
	InvalidBundle  Problem = "InvalidBundle"
	ExpiredBundle  Problem = "ExpiredBundle"
	ExpiringBundle Problem = "ExpiringBundle"
	MissingBundle  Problem = "MissingBundle"
)

const ifSelected = ". If a CAInjection already selects the slot, 'cagraft explain' shows the cause"

// BundleProblem is empty for a bundle that is usable, and does not expire within the notice.
func BundleProblem(slot target.Slot, now time.Time, notice time.Duration) (Problem, string) {
	trusted, clean := bundle.Trusted(slot.Value())
	switch {
	case slot.Kind.Keyed && trusted.Empty():
		return MissingBundle, "its label asks for a bundle, but it has no bundle; select it in a CAInjection, with the component " + slot.Kind.Component() + ifSelected
	case slot.Value() == "" && !slot.NeedsBundle():
		return "", "" // a URL may have a public certificate
	case slot.Value() == "":
		return MissingBundle, "it calls Service " + slot.Service.String() + " but has no caBundle; inject a CA" + ifSelected
	case trusted.Empty():
		return InvalidBundle, "the caBundle has no certificate; inject a CA, and remove any placeholder from the manifest" + ifSelected
	case !clean:
		return InvalidBundle, "the caBundle has a PEM block that is not a certificate; replace the caBundle"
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
