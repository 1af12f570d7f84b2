package output

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

type report func(*Page)

func (r report) Write(p *Page) { r(p) }

func TestAPageKeepsNamesAndCommandsUsable(t *testing.T) {
	words, name := strings.Repeat("word ", 12), strings.Repeat("n", 70)
	for title, test := range map[string]struct {
		write report
		want  string
	}{
		"a paragraph hangs behind its lead": {
			func(p *Page) { p.Paragraph("[1] ", words+"end") },
			"[1] word word word word word word word word word word word\n    word end\n",
		},
		"a long name is not broken": {
			func(p *Page) { p.Paragraph("", "see "+name) },
			"see\n" + name + "\n",
		},
		"a command continues on the next line": {
			func(p *Page) { p.Command("$ ", words+"end") },
			"$ word word word word word word word word word word word \\\n  word end\n",
		},
		"columns are aligned, and an empty cell shows a dash": {
			func(p *Page) { p.Columns([][]string{{"NAME", "STATE"}, {"widgets", ""}}) },
			"NAME      STATE\nwidgets   -\n",
		},
	} {
		t.Run(title, func(t *testing.T) {
			var out strings.Builder
			NewWithT(t).Expect(Print(&out, test.write, "table", minWidth)).To(Succeed())
			NewWithT(t).Expect(out.String()).To(Equal(test.want))
		})
	}
}

func TestTextFromTheClusterCannotForgeARowOrColourTheTerminal(t *testing.T) {
	g := NewWithT(t)
	const hostile = "a\nb\tc\x1b[31m"
	var out strings.Builder
	g.Expect(Print(&out, report(func(p *Page) {
		p.Paragraph("", hostile)
		p.Columns([][]string{{hostile, "x"}})
	}), "table", minWidth)).To(Succeed())
	g.Expect(strings.Count(out.String(), "\n")).To(Equal(2))
	g.Expect(out.String()).NotTo(ContainSubstring("\x1b"))
}
