package target

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ownership"
)

// maxOverridden is also the limit of the guard.
const maxOverridden = 32 << 10

// Overridden is the value of the annotation cagraft.dev/overridden: what a deployer's latest
// deploy wrote into the slots that hold cagraft's bundle in its place. The guard writes it too.
//
//	deployer=<field manager>
//	<caBundle in base64>...
type Overridden string

func overriddenBy(deployer string, values []string) Overridden {
	lines := []string{"deployer=" + deployer}
	for _, value := range values {
		lines = append(lines, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	return Overridden(strings.Join(lines, "\n"))
}

// Deployer returns the field manager whose values these are.
func (o Overridden) Deployer() string {
	first, _, _ := strings.Cut(string(o), "\n")
	if deployer, named := strings.CutPrefix(first, "deployer="); named {
		return deployer
	}
	return ""
}

// values returns the overridden values. It also reads the older form, which names no deployer and lists slots after each value.
func (o Overridden) values() (values []string) {
	for line := range strings.SplitSeq(string(o), "\n") {
		if strings.HasPrefix(line, "deployer=") {
			continue
		}
		word, _, _ := strings.Cut(line, " ")
		value, err := base64.StdEncoding.DecodeString(word)
		if err != nil {
			value = []byte("\n") // what does not decode is a placeholder
		}
		values = append(values, string(value))
	}
	return values
}

// readOverridden attaches the annotation to each slot for which it describes the latest deploy of the present
// deployer. That is so if the deployer owns the annotation, because its next apply would have removed it. It is also
// so if the deployer still claims the value that the guard replaced.
func (t *Target) readOverridden(annotation string, entries []metav1.ManagedFieldsEntry) {
	t.Overridden = Overridden(annotation)
	if annotation == "" {
		return
	}
	var owners []string
	for _, entry := range entries {
		if ownership.Owned(entry).Has(ownership.OverriddenPath) {
			owners = append(owners, entry.Manager)
		}
	}
	named := t.Overridden.Deployer()
	for i, slot := range t.Slots {
		deployer := slot.Deployer()
		isPresent := deployer.Manager != "" && cmp.Or(named, deployer.Manager) == deployer.Manager
		// The stored form without a deployer was given only to one that applies.
		neverOwned := named == "" && !deployer.Applied()
		isLatest := slices.Contains(owners, deployer.Manager)
		if len(owners) == 0 {
			isLatest = slot.Deployed() || neverOwned
		}
		if isPresent && isLatest {
			t.Slots[i].overridden = t.Overridden
		}
	}
}

// Overriding returns what the annotation must be after cagraft overwrites the values of these slots. It drops the
// values that no longer describe the latest deploy.
func (t *Target) Overriding(overwritten []Slot) Overridden {
	var deployer ownership.Claim
	var values []string
	next := Overridden("")
	if i := slices.IndexFunc(t.Slots, Slot.Overrides); i >= 0 {
		deployer, values, next = t.Slots[i].Deployer(), t.Overridden.values(), t.Overridden
	}
	var written []string
	for _, slot := range overwritten {
		switch {
		// The guard leaves the deployer a claim on a value of ours.
		case slot.Intact(), slot.Guarded() && slot.Overrides():
		case slot.Deployed() && slot.Deployer().Manager != "":
			// Only an apply removes the annotation, so after any other deploy its values are out of date.
			if slot.Deployer().Manager != deployer.Manager || !deployer.Applied() {
				values = nil
			}
			deployer, written = slot.Deployer(), append(written, slot.Value())
		case slot.Value() == "" && !slot.Deployer().Applied():
			values, next = nil, ""
		}
	}
	unnamed := next != "" && next.Deployer() == ""
	if len(written) > 0 || unnamed {
		next = overriddenBy(deployer.Manager, sets.List(sets.New(values...).Insert(written...)))
	}
	if len(next) > maxOverridden {
		return ""
	}
	return next
}

// Overrides reports whether cagraft's bundle stands in place of a value that the slot's deployer wrote into the target.
func (s Slot) Overrides() bool { return s.overridden != "" }

// OverriddenCAs returns the certificates in the values that cagraft has overridden.
func (s Slot) OverriddenCAs() bundle.Bundle {
	if !s.Overrides() {
		return bundle.Bundle{}
	}
	cas, _ := bundle.Trusted(strings.Join(s.overridden.values(), "\n"))
	return cas
}

// OverridesPlaceholder reports whether cagraft has overridden a value that has no certificate.
func (s Slot) OverridesPlaceholder() bool {
	return s.Overrides() && slices.ContainsFunc(s.overridden.values(), func(value string) bool { return !bundle.Usable(value) })
}
