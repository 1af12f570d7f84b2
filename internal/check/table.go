package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cagraft.dev/cagraft/internal/output"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// row stands for the findings that differ only in their webhook.
type row struct {
	heading, state, target string
	// remarks are the numbers of what is said of it.
	remarks string
}

// Table has a section for each deployer and field manager, and below them each remark once.
func (r *Report) Table(p *output.Page) {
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

	for _, heading := range headings {
		p.Paragraph("", heading)
		for _, row := range rows[heading] {
			p.Paragraph(fmt.Sprintf("  %-9s  %-*s  ", row.state, numbersWidth, row.remarks), row.target+which(webhooks[row]))
		}
		p.Gap()
	}
	for i, remark := range remarks {
		number := fmt.Sprintf("[%d] ", i+1)
		p.Paragraph(number, strings.TrimSuffix(remark, ".")+cmp.Or(strings.Repeat(":", min(len(commands[remark]), 1)), "."))
		for _, command := range commands[remark] {
			p.Command(strings.Repeat(" ", len(number)+2), command)
		}
		p.Gap()
	}
	p.Paragraph("", fmt.Sprintf("Checked %s: %d blocking, %d fixed, %s.",
		text.Count(r.Checked, "target"), r.Count(Blocks, WouldFix), r.Count(Fixed), text.Count(r.Count(Warning), "warning")))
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
