package target

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestEditingMarks(t *testing.T) {
	const (
		a, aAgain = "a ns/one installation=here", "a ns/two installation=here deployer=helm"
		theirs, b = "a ns/far installation=there", "b ns/one installation=here"
	)
	for name, tt := range map[string]struct {
		before, after Marks
		set, remove   []Mark
	}{
		"no edit keeps the text":      {before: b + "\n\n" + a, after: b + "\n\n" + a},
		"lines are sorted":            {before: b, set: []Mark{a}, after: a + "\n" + b},
		"one replaces its like":       {before: a + "\n" + b, set: []Mark{aAgain}, after: aAgain + "\n" + b},
		"but not another's":           {before: theirs, set: []Mark{a}, after: theirs + "\n" + a},
		"the last one leaves nothing": {before: a, remove: []Mark{a}},
		"a word of earlier versions":  {before: a + " new=*", set: []Mark{b}, after: a + "\n" + b},
		"a line that is no mark":      {before: "oops", set: []Mark{a}, after: a + "\noops"},
	} {
		NewWithT(t).Expect(tt.before.Edit(tt.set, tt.remove)).To(Equal(tt.after), name)
	}
}
