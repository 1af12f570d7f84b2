// Package explain gathers all that bears on whether the calls of a slot pass.
package explain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/cli/output"
	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/text"
)

// maxShown bounds the CAs and the names of one screen.
const maxShown = 4

// Report is the outcome of explaining.
type Report struct {
	// Controller is set if no controller runs for these slots, and says what to do.
	Controller string `json:"controller,omitempty"`
	Slots      []Slot `json:"slots"`
	// Notes say what could not be found out.
	Notes diagnosis.Notes `json:"notes,omitempty"`
}

// Slot is all that is known of one slot.
type Slot struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Webhook string `json:"webhook,omitempty"`
	// Namespace and Key are those of a ConfigMap or Secret.
	Namespace string `json:"namespace,omitempty"`
	Key       string `json:"key,omitempty"`

	// Calls is the name that the API server verifies, and the port.
	Calls  string `json:"calls"`
	Trusts []CA   `json:"trusts"`
	// DeployedBy is the Flux object or Helm release, and Deployer its field manager.
	DeployedBy string `json:"deployedBy,omitempty"`
	Deployer   string `json:"deployer,omitempty"`
	// ServedBy is a CAInjection as namespace/name, or cainjector's annotation with its value.
	ServedBy string  `json:"servedBy,omitempty"`
	Claims   []Claim `json:"claims"`
	// Guarded is Unknown for a marked slot, if no CAInjection tells whether the policy works.
	Guarded  metav1.ConditionStatus `json:"guarded"`
	Verified Verified               `json:"verified"`
	NextStep string                 `json:"nextStep"`
}

// CA is a certificate in a caBundle.
type CA struct {
	Subject     string      `json:"subject"`
	Fingerprint string      `json:"fingerprint"`
	NotAfter    metav1.Time `json:"notAfter"`
}

// Claim is what a manager other than the deployer owns of a slot, or the deployer of its caBundle.
type Claim struct {
	Manager   string `json:"manager"`
	Operation string `json:"operation"`
	CABundle  bool   `json:"caBundle"`
	Blocks    bool   `json:"blocks"`
}

// Verified is the verdict for one slot.
type Verified struct {
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

// Write shows slots that differ only in their names once.
func (r *Report) Write(p *output.Page) {
	if r.Controller != "" {
		p.Paragraph("Warning: ", r.Controller+".")
		p.Gap()
	}
	var order []Slot
	names := map[digest.Digest][]string{}
	for _, s := range r.Slots {
		name := path.Join(s.Kind, s.Namespace) + "/" + s.Name
		if s.Key != "" {
			name += ", key " + s.Key
		}
		if s.Webhook != "" {
			name += ", webhook " + s.Webhook
		}
		s.Kind, s.Namespace, s.Name, s.Webhook, s.Key = "", "", "", "", ""
		key := digest.Of(s)
		names[key] = append(names[key], name)
		if len(names[key]) == 1 {
			order = append(order, s)
		}
	}
	for i, s := range order {
		if i > 0 {
			p.Gap()
		}
		for _, name := range shorten(names[digest.Of(s)], "slot") {
			p.Paragraph("", name)
		}
		s.show(p)
	}
}

func shorten(lines []string, noun string) []string {
	if len(lines) <= maxShown+1 {
		return lines
	}
	return append(slices.Clone(lines[:maxShown]), "and "+text.Count(len(lines)-maxShown, "more "+noun))
}

func (s Slot) show(p *output.Page) {
	row := func(label string, lines ...string) {
		if len(lines) == 0 || lines[0] == "" {
			lines = []string{"none"}
		}
		for _, line := range lines {
			p.Paragraph(fmt.Sprintf("  %-13s", label), line)
			label = ""
		}
	}
	var cas, claims []string
	for _, ca := range s.Trusts {
		cas = append(cas, fmt.Sprintf("%s (%.8s, until %s)", text.Line(ca.Subject, 100), ca.Fingerprint, ca.NotAfter.UTC().Format(time.DateOnly)))
	}
	for _, c := range s.Claims {
		line := c.Manager + " (" + c.Operation + ")"
		if c.CABundle {
			line += ", on caBundle"
		}
		if c.Blocks {
			line += ", blocks an upgrade"
		}
		claims = append(claims, line)
	}
	row("Calls:", s.Calls)
	row("Trusts:", shorten(cas, "CA")...)
	row("Deployed by:", cmp.Or(strings.Trim(s.DeployedBy+", "+s.Deployer, ", "), "unknown"))
	row("Served by:", s.ServedBy)
	row("Claims:", claims...)
	row("Guarded:", string(s.Guarded))
	row("Verified:", fmt.Sprintf("%s, %s: %s", s.Verified.Status, s.Verified.Reason, s.Verified.Message))
	row("Next step:", s.NextStep)
}
