package output

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/mitchellh/go-wordwrap"

	"cagraft.dev/cagraft/internal/text"
)

const (
	minWidth = 60
	// maxText bounds one piece of text from the cluster.
	maxText = 2048
)

// Page breaks lines only at spaces, so that a name can still be copied.
type Page struct {
	text  strings.Builder
	width int
}

// Paragraph hangs its lines behind the lead.
func (p *Page) Paragraph(lead, s string) { p.wrap(lead, s, "") }

// Command can be pasted into a shell.
func (p *Page) Command(lead, s string) { p.wrap(lead, s, ` \`) }

// Gap is an empty line.
func (p *Page) Gap() { p.text.WriteString("\n") }

func (p *Page) wrap(lead, s, continuation string) {
	wrapped := wordwrap.WrapString(text.Line(s, maxText), uint(max(p.width-len(lead)-len(continuation), 1)))
	p.text.WriteString(lead + strings.ReplaceAll(wrapped, "\n", continuation+"\n"+strings.Repeat(" ", len(lead))) + "\n")
}

// Columns aligns a table, whose lines are never broken. An empty cell shows a dash.
func (p *Page) Columns(rows [][]string) {
	w := tabwriter.NewWriter(&p.text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(text.Line(cell, maxText), "-")
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // a strings.Builder cannot fail
	}
	_ = w.Flush()
}
