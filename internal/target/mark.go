package target

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// Mark tells the guard's policy to keep the bundle of one slot. It is one line
// of words, which CEL can split and a person can read:
//
//	<slot> <injection> installation=<name> [deployer=<field manager>]
type Mark string

// NewMark returns the mark of a slot.
func NewMark(slot Slot, injectedBy, installation string) Mark {
	return Mark(slot.markName() + " " + injectedBy + " installation=" + installation)
}

// OnlyAgainst returns a mark under which others than the deployer may write another certificate.
func (m Mark) OnlyAgainst(deployer string) Mark {
	return m + " deployer=" + Mark(url.PathEscape(deployer))
}

func (s Slot) markName() string { return cmp.Or(s.Name, BundleField) }

func (m Mark) word(i int) string {
	if words := strings.Split(string(m), " "); i < len(words) {
		return words[i]
	}
	return ""
}

// Slot returns the webhook's name, which is empty for a kind that has one slot.
func (m Mark) Slot() string {
	if name := m.word(0); name != BundleField {
		return name
	}
	return ""
}

// InjectedBy returns a CAInjection as namespace/name, or an annotation with its value.
func (m Mark) InjectedBy() string { return m.word(1) }

// Installation names the one that may edit the mark.
func (m Mark) Installation() string { return strings.TrimPrefix(m.word(2), "installation=") }

// Marks is the value of the annotation cagraft.dev/injected-by.
type Marks string

// List returns each line.
func (m Marks) List() []Mark {
	var marks []Mark
	for line := range strings.SplitSeq(string(m), "\n") {
		// Stored marks may end in a word that has no meaning any more.
		line, _, _ = strings.Cut(line, " new=")
		if line != "" {
			marks = append(marks, Mark(line))
		}
	}
	return marks
}

// Edit returns the marks with some removed and others set. One that is set
// replaces that of its slot and installation.
func (m Marks) Edit(set, remove []Mark) Marks {
	if len(set)+len(remove) == 0 {
		return m
	}
	var lines []string
	for _, old := range m.List() {
		replaced := slices.ContainsFunc(set, func(mark Mark) bool { return mark.Slot() == old.Slot() && mark.Installation() == old.Installation() })
		if !replaced && !slices.Contains(remove, old) {
			lines = append(lines, string(old))
		}
	}
	for _, mark := range set {
		lines = append(lines, string(mark))
	}
	slices.Sort(lines)
	return Marks(strings.Join(lines, "\n"))
}

func (t *Target) readMarks(annotation string) {
	t.Marks = Marks(annotation)
	bySlot := map[string][]Mark{}
	for _, mark := range t.Marks.List() {
		bySlot[mark.Slot()] = append(bySlot[mark.Slot()], mark)
	}
	for i, slot := range t.Slots {
		t.Slots[i].Marks = bySlot[slot.Name]
	}
}
