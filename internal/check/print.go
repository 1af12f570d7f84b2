package check

import (
	"encoding/json"
	"io"

	"sigs.k8s.io/yaml"
)

// Formats are the names that Print takes.
var Formats = []string{"table", "json", "yaml"}

// Print writes the report in one of the Formats. A table has lines of up to width characters.
func (r *Report) Print(w io.Writer, format string, width int) error {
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
	_, err := io.WriteString(w, r.table(width))
	return err
}
