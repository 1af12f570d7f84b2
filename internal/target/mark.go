package target

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
)

// MarkState says what cagraft does for a marked slot.
type MarkState string

// The states.
const (
	// Guarded has the guard keep the bundle.
	Guarded MarkState = "guarded"
	// Unguarded leaves each repair to the controller.
	Unguarded MarkState = "unguarded"
	// Released means that no injection serves the slot any more, but it still holds cagraft's bundle.
	Released MarkState = "released"
)

// Mark is the one record of a slot. The zero value is none. It is stored as a line of words, which CEL can split and a person can read:
//
//	<slot> <injection> installation=<name> server=<server> bundle=<digest> state=<state> [deployer=<field manager>]
type Mark struct {
	// Slot is the webhook's name, and empty for a kind that has one slot.
	Slot string
	// InjectedBy is a CAInjection as namespace/name, or an annotation with its value.
	InjectedBy   string
	Installation string
	// Server is the server that the slot called when it got its bundle, and Bundle is the Digest of that bundle. A stored
	// mark may lack both. It then matches whatever the slot calls and holds.
	Server, Bundle string
	State          MarkState
	// Deployer is set if an operator wrote the bundle. cagraft then protects the bundle only from this field manager.
	Deployer string
}

// Digest stands for a caBundle. The guard pads one with newlines, so those do not count.
func Digest(value string) string {
	sum := sha256.Sum256([]byte(strings.TrimRight(value, "\n")))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// Exists reports whether it is a mark at all.
func (m Mark) Exists() bool { return m != Mark{} }

func (m Mark) String() string {
	words := []string{cmp.Or(m.Slot, BundleField), m.InjectedBy}
	for _, pair := range [][2]string{
		{"installation", m.Installation}, {"server", m.Server}, {"bundle", m.Bundle}, {"state", string(m.State)}, {"deployer", m.Deployer},
	} {
		if pair[1] != "" {
			words = append(words, pair[0]+"="+pair[1])
		}
	}
	return strings.Join(words, " ")
}

// parseMark passes over words that it does not know.
func parseMark(line string) (m Mark, valid bool) {
	words := strings.Split(line, " ")
	if len(words) < 3 {
		return Mark{}, false
	}
	values := map[string]string{}
	for _, word := range words[2:] {
		key, value, _ := strings.Cut(word, "=")
		values[key] = value
	}
	m = Mark{
		Slot: words[0], InjectedBy: words[1], Installation: values["installation"], Server: values["server"],
		Bundle: values["bundle"], State: cmp.Or(MarkState(values["state"]), Guarded), Deployer: values["deployer"],
	}
	if m.Slot == BundleField {
		m.Slot = ""
	}
	return m, true
}

// Marks is the value of the annotation cagraft.dev/injected-by.
type Marks string

// BySlot returns the first mark of each slot, as the guard takes it.
func (m Marks) BySlot() map[string]Mark {
	marks := map[string]Mark{}
	for line := range strings.SplitSeq(string(m), "\n") {
		if mark, valid := parseMark(line); valid && !marks[mark.Slot].Exists() {
			marks[mark.Slot] = mark
		}
	}
	return marks
}

// With returns the annotation with other marks for some slots. A zero mark removes that of its slot.
func (m Marks) With(changes map[string]Mark) Marks {
	if len(changes) == 0 {
		return m
	}
	marks := m.BySlot()
	maps.Copy(marks, changes)
	var lines []string
	for _, mark := range marks {
		if mark.Exists() {
			lines = append(lines, mark.String())
		}
	}
	slices.Sort(lines)
	return Marks(strings.Join(lines, "\n"))
}

func (t *Target) readMarks(annotation string) {
	t.Marks = Marks(annotation)
	marks := t.Marks.BySlot()
	for i, slot := range t.Slots {
		t.Slots[i].Mark = marks[slot.Name]
	}
}

// Intact reports whether the slot holds the value for which it was marked.
func (s Slot) Intact() bool {
	if !s.Mark.Exists() || s.Value() == "" {
		return false
	}
	return s.Mark.Bundle == "" || s.Mark.Bundle == Digest(s.Value())
}

// Moved reports whether the slot calls another server than it was marked for.
func (s Slot) Moved() bool { return s.Mark.Server != "" && s.Mark.Server != s.Server() }

// Guarded reports whether the slot's mark asks the guard to keep its bundle.
func (s Slot) Guarded() bool { return s.Mark.State == Guarded && !s.Moved() }
