package check

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"cagraft.dev/cagraft/internal/cli/output"
	"cagraft.dev/cagraft/internal/text"
)

// row stands for the findings that differ only in their webhook.
type row struct {
	heading, state, target string
	// remarks are the numbers of what is said of it.
	remarks string
}

// numbered gives each distinct text a number, in the order in which they come.
type numbered struct {
	texts   []string
	numbers map[string]int
}

func (n *numbered) add(text string) int {
	if n.numbers == nil {
		n.numbers = map[string]int{}
	}
	if n.numbers[text] == 0 {
		n.texts = append(n.texts, text)
		n.numbers[text] = len(n.texts)
	}
	return n.numbers[text]
}

// Write has a section for each deployer and field manager, and below them each remark once.
func (r *Report) Write(p *output.Page) {
	var headings, remarks numbered
	rows, webhooks, commands := map[string][]row{}, map[row][]string{}, map[string]*numbered{}
	numbersWidth := 0
	for _, f := range r.Findings {
		if f.Kind == "" {
			p.Paragraph("Warning: ", f.Message+".")
			p.Gap()
			continue
		}
		var numbers []string
		for _, remark := range f.remarks {
			numbers = append(numbers, strconv.Itoa(remarks.add(remark.text)))
			commands[remark.text] = cmp.Or(commands[remark.text], &numbered{})
			if remark.command != "" {
				commands[remark.text].add(remark.command)
			}
		}
		next := row{heading(f), string(f.State), path.Join(f.short, f.Namespace) + "/" + f.Name, "[" + strings.Join(numbers, ",") + "]"}
		if f.DataLoss {
			next.state = "DATA LOSS"
		}
		if webhooks[next] == nil {
			headings.add(next.heading)
			rows[next.heading] = append(rows[next.heading], next)
		}
		webhooks[next] = append(webhooks[next], f.Webhook)
		numbersWidth = max(numbersWidth, len(next.remarks))
	}

	for _, heading := range headings.texts {
		p.Paragraph("", heading)
		for _, row := range rows[heading] {
			p.Paragraph(fmt.Sprintf("  %-9s  %-*s  ", row.state, numbersWidth, row.remarks), row.target+which(webhooks[row]))
		}
		p.Gap()
	}
	for i, remark := range remarks.texts {
		number, end := fmt.Sprintf("[%d] ", i+1), "."
		if len(commands[remark].texts) > 0 {
			end = ":"
		}
		p.Paragraph(number, strings.TrimSuffix(remark, ".")+end)
		for _, command := range commands[remark].texts {
			p.Command(strings.Repeat(" ", len(number)+2), command)
		}
		p.Gap()
	}
	p.Paragraph("", fmt.Sprintf("Checked %s: %d blocking, %d fixed, %s.",
		text.Count(r.Checked, "target"), r.Count(Blocks, WouldFix), r.Count(Fixed), text.Count(r.Count(Warning), "warning")))
}

func heading(f Finding) string {
	heading := cmp.Or(f.DeployedBy, "Targets that are not labelled as deployed by Flux or Helm")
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
