package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

const (
	minWidth = 60
	// maxText bounds one piece of text from the cluster.
	maxText = 1024
)

// row stands for the findings that differ only in their webhook.
type row struct {
	heading, state, target string
	// remarks are the numbers of what is said of it.
	remarks string
}

// table has a section for each deployer and field manager, and below them each remark once.
func (r *Report) table(width int) string {
	var headings, remarks []string
	rows, webhooks, commands := map[string][]row{}, map[row][]string{}, map[string][]string{}
	numbersWidth := 0
	for _, f := range r.Findings {
		var numbers []string
		for _, remark := range f.remarks {
			remarks = appendNew(remarks, remark.text)
			numbers = append(numbers, strconv.Itoa(slices.Index(remarks, remark.text)+1))
			if remark.command != "" {
				commands[remark.text] = appendNew(commands[remark.text], remark.command)
			}
		}
		next := row{heading(f), string(f.State), target.KindNamed(f.Kind).Short + "/" + f.Name, "[" + strings.Join(numbers, ",") + "]"}
		if f.DataLoss {
			next.state = "DATA LOSS"
		}
		if webhooks[next] == nil {
			headings, rows[next.heading] = appendNew(headings, next.heading), append(rows[next.heading], next)
		}
		webhooks[next], numbersWidth = append(webhooks[next], f.Webhook), max(numbersWidth, len(next.remarks))
	}

	p := page{width: max(width, minWidth)}
	for _, heading := range headings {
		p.paragraph("", heading)
		for _, row := range rows[heading] {
			p.paragraph(fmt.Sprintf("  %-9s  %-*s  ", row.state, numbersWidth, row.remarks), row.target+which(webhooks[row]))
		}
		p.WriteString("\n")
	}
	for i, remark := range remarks {
		number := fmt.Sprintf("[%d] ", i+1)
		p.paragraph(number, strings.TrimSuffix(remark, ".")+cmp.Or(strings.Repeat(":", min(len(commands[remark]), 1)), "."))
		for _, command := range commands[remark] {
			p.command(strings.Repeat(" ", len(number)+2), command)
		}
		p.WriteString("\n")
	}
	p.paragraph("", fmt.Sprintf("Checked %s: %d blocking, %d fixed, %s.",
		text.Count(r.Checked, "target"), r.Count(Blocks, WouldFix), r.Count(Fixed), text.Count(r.Count(Warning), "warning")))
	return p.String()
}

func heading(f Finding) string {
	heading := cmp.Or(f.DeployedBy, "Not marked by Flux or Helm")
	if f.Manager != "" {
		heading += ", claimed by " + f.Manager
	}
	return heading
}

func which(webhooks []string) string {
	switch {
	case len(webhooks) > 1:
		return " (" + text.Count(len(webhooks), "webhook") + ")"
	case webhooks[0] != "":
		return " (" + webhooks[0] + ")"
	}
	return ""
}

func appendNew(list []string, s string) []string {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}

// page breaks lines at spaces, so that a name can still be copied.
type page struct {
	strings.Builder
	width int
}

// paragraph hangs its lines behind the lead.
func (p *page) paragraph(lead, s string) { p.wrap(lead, s, "") }

// command can be pasted into a shell.
func (p *page) command(lead, s string) { p.wrap(lead, s, ` \`) }

func (p *page) wrap(lead, s, continuation string) {
	wrapped := wordwrap.WrapString(text.Line(s, maxText), uint(max(p.width-len(lead)-len(continuation), 1))) //nolint:gosec // it is positive
	p.WriteString(lead + strings.ReplaceAll(wrapped, "\n", continuation+"\n"+strings.Repeat(" ", len(lead))) + "\n")
}
