package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/internal/text"
)

// Formats are the names that Print takes.
var Formats = []string{"table", "json", "yaml"}

// Print writes the report in one of the Formats.
func (r *Report) Print(w io.Writer, format string) error {
	switch format {
	case "json":
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	case "yaml":
		out, err := yaml.Marshal(r)
		if err == nil {
			_, err = w.Write(out)
		}
		return err
	}

	var out strings.Builder
	if len(r.Findings) > 0 {
		table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
		row := func(cells ...string) {
			for i, cell := range cells {
				cells[i] = text.Line(cmp.Or(cell, "-"), 1024)
			}
			_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // a builder takes everything
		}
		row("STATE", "TARGET", "WEBHOOK", "MANAGER", "DEPLOYED BY", "DETAIL")
		for _, f := range r.Findings {
			row(string(f.State), f.Kind+"/"+f.Name, f.Webhook, f.Manager, f.DeployedBy, f.Message)
		}
		if err := table.Flush(); err != nil {
			return err
		}
		out.WriteString("\n")
	}
	fmt.Fprintf(&out, "Checked %s: %d blocking, %d fixed, %s.\n",
		text.Count(r.Checked, "target"), r.Count(Blocks, WouldFix), r.Count(Fixed), text.Count(r.Count(Warning), "warning"))
	_, err := io.WriteString(w, out.String())
	return err
}
