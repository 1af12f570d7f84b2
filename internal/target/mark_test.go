package target

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestEditingMarks(t *testing.T) {
	const (
		a      = "a ns/one installation=here server=ns/hook bundle=digest state=released"
		aAgain = "a ns/two installation=there server=example.com:443 bundle=other state=guarded deployer=helm"
		b      = "caBundle ns/one installation=here server=ns/hook bundle=digest state=unguarded"
		stored = "a ns/one installation=here"
	)
	for name, tt := range map[string]struct {
		before, after Marks
		changes       map[string]Mark
	}{
		"no edit keeps the text":      {before: b + "\n\n" + a, after: b + "\n\n" + a},
		"lines are sorted":            {before: b, changes: Marks(a).BySlot(), after: a + "\n" + b},
		"a slot has one":              {before: a + "\n" + b, changes: Marks(aAgain).BySlot(), after: aAgain + "\n" + b},
		"the last one leaves nothing": {before: a, changes: map[string]Mark{"a": {}}},
		"a mark without a state":      {before: stored + " new=*", changes: Marks(b).BySlot(), after: stored + " state=guarded\n" + b},
		"a line that is no mark":      {before: "oops", changes: Marks(a).BySlot(), after: a},
	} {
		NewWithT(t).Expect(tt.before.With(tt.changes)).To(Equal(tt.after), name)
	}
}
