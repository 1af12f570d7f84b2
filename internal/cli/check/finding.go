// Package check finds, and removes, what would block an upgrade. It needs
// neither the controller nor its CRD.
package check

import (
	"cmp"
	"slices"
	"strings"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/target"
)

// Problem is the kind of a finding.
type Problem = diagnosis.Problem

// The problems. Each reason for which the Verified condition is False is a problem too. A finding's
// State says whether it blocks.
const (
	BlockingClaim    Problem = "BlockingClaim"
	LeftoverClaim    Problem = "LeftoverClaim"
	ConflictingClaim Problem = "ConflictingClaim"
	BlocksCagraft    Problem = "BlocksCagraft"
	PolicyWithoutCRD Problem = "PolicyWithoutCRD"
	Rejected         Problem = "Rejected"
	LeftInPlace      Problem = "LeftInPlace"
	InvalidBundle    Problem = diagnosis.InvalidBundle
	ExpiredBundle    Problem = diagnosis.ExpiredBundle
	ExpiringBundle   Problem = diagnosis.ExpiringBundle
	MissingBundle    Problem = diagnosis.MissingBundle
	UnmanagedBundle  Problem = "UnmanagedBundle"
	StaleMark        Problem = "StaleMark"
	Stalled          Problem = "Stalled"
	Placeholder      Problem = "Placeholder"
	NotInjected      Problem = "NotInjected"
	NotRendered      Problem = "NotRendered"
	NoController     Problem = "NoController"
	OldStoredVersion Problem = v1alpha1.OldStoredVersionReason
	NoServer         Problem = v1alpha1.NoServerReason
	SourceNotFound   Problem = v1alpha1.SourceNotFoundReason
)

// State is what became of a finding.
type State string

// The states.
const (
	Blocks   State = "Blocks"
	WouldFix State = "WouldFix"
	Fixed    State = "Fixed"
	Warning  State = "Warning"
)

// Finding is one problem of one slot.
type Finding struct {
	State     State   `json:"state"`
	Problem   Problem `json:"problem"`
	Kind      string  `json:"kind"`
	Namespace string  `json:"namespace,omitempty"`
	Name      string  `json:"name"`
	Webhook   string  `json:"webhook,omitempty"`
	Manager   string  `json:"manager,omitempty"`
	// DeployedBy is the Flux object or Helm release.
	DeployedBy string `json:"deployedBy,omitempty"`
	// DataLoss is set if objects lose fields, or a deployer would answer a rejection by deleting a CRD.
	DataLoss bool   `json:"dataLoss,omitempty"`
	Message  string `json:"message"`
	// short is the kind's name in a table.
	short string
	// remarks are the parts of the message, which a table gives once for all findings.
	remarks []remark
}

// remark is a sentence that does not name its target, and perhaps a command that does.
type remark struct{ text, command string }

func (f *Finding) say(remarks []remark) {
	sentences := make([]string, len(remarks))
	for i, r := range remarks {
		sentences[i] = r.text
		if r.command != "" {
			sentences[i] += " with '" + r.command + "'"
		}
	}
	f.remarks, f.Message = remarks, strings.Join(sentences, ". ")
}

// Report is the outcome of a check.
type Report struct {
	// Checked counts the targets.
	Checked  int       `json:"checked"`
	Findings []Finding `json:"findings"`
	// Notes qualify the findings.
	Notes diagnosis.Notes `json:"notes,omitempty"`
	// Errors are what could not be checked or fixed.
	Errors []string `json:"errors,omitempty"`
}

// Count returns the number of findings in these states.
func (r *Report) Count(states ...State) int {
	n := 0
	for _, f := range r.Findings {
		if slices.Contains(states, f.State) {
			n++
		}
	}
	return n
}

func (r *Report) sort() {
	rank := func(f Finding) int {
		switch {
		case f.Kind == "":
			return -1
		case f.DataLoss:
			return 0
		case f.Problem == BlockingClaim, f.State == Blocks:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func finding(t *target.Target, slot target.Slot, state State, problem Problem, remarks ...remark) Finding {
	f := Finding{State: state, Problem: problem, Kind: t.Kind.Name, Namespace: t.Namespace, Name: t.Name, DeployedBy: t.Origin().String(), short: t.Kind.Short}
	if !t.Kind.Keyed {
		f.Webhook = slot.Name
	}
	f.say(remarks)
	return f
}

// general returns a warning that is about no target.
func general(problem Problem, message string) Finding {
	return Finding{State: Warning, Problem: problem, Message: message}
}
