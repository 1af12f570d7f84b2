package target

import (
	"encoding/base64"
	"strings"

	"cagraft.dev/cagraft/internal/bundle"
)

const (
	// Placeholder stands for an overridden value that has no certificate.
	Placeholder = "placeholder"
	// maxOverridden is half of what all annotations may take.
	maxOverridden = 128 << 10
)

// Overridden is the value of the annotation cagraft.dev/overridden: what the deployer
// last wrote into each slot that holds cagraft's bundle in its place. The guard writes it too.
//
//	<caBundle in base64, or Placeholder> <slot>...
type Overridden string

// overriddenWith returns the annotation with other values, by the names of their slots. An empty value is forgotten.
func (t *Target) overriddenWith(values map[string]string) Overridden {
	var lines []string
	last := ""
	for _, slot := range t.Slots {
		value, changed := values[slot.Name]
		if !changed {
			value = slot.overridden
		}
		switch value {
		case "":
			continue
		case last:
		default:
			lines, last = append(lines, value), value
		}
		lines[len(lines)-1] += " " + slot.markName()
	}
	return Overridden(strings.Join(lines, "\n"))
}

// Override returns the annotation once the values that others have put into these slots are
// overwritten. It remembers the deployer's, and forgets that of a slot which a deploy has left empty.
func (t *Target) Override(slots []Slot) Overridden {
	values := map[string]string{}
	for _, slot := range slots {
		switch {
		case slot.Deployed() && bundle.Usable(slot.Value()):
			values[slot.Name] = base64.StdEncoding.EncodeToString([]byte(slot.Value()))
		case slot.Deployed():
			values[slot.Name] = Placeholder
		case slot.Value() == "" && !slot.Deployer().Applied():
			values[slot.Name] = ""
		}
	}
	if len(values) == 0 {
		return t.Overridden
	}
	next := t.overriddenWith(values)
	if len(next) > maxOverridden {
		return ""
	}
	return next
}

// OverriddenCAs returns the certificates that the deployer last wrote into the slot.
func (s Slot) OverriddenCAs() bundle.Bundle {
	value, _ := base64.StdEncoding.DecodeString(s.overridden) // what does not decode has no certificate
	cas, _ := bundle.Trusted(string(value))
	return cas
}

// Overrides reports whether the slot's value stands in place of one that its deployer wrote.
func (s Slot) Overrides() bool { return s.overridden != "" }

// OverridesPlaceholder reports whether that one had no certificate.
func (s Slot) OverridesPlaceholder() bool { return s.Overrides() && s.OverriddenCAs().Empty() }

func (t *Target) readOverridden(annotation string) {
	t.Overridden = Overridden(annotation)
	bySlot := map[string]string{}
	for line := range strings.SplitSeq(annotation, "\n") {
		words := strings.Split(line, " ")
		for _, name := range words[1:] {
			bySlot[name] = words[0]
		}
	}
	for i, slot := range t.Slots {
		t.Slots[i].overridden = bySlot[slot.markName()]
	}
}
