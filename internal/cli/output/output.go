// Package output prints the reports of commands.
package output

import (
	"encoding/json"
	"io"

	"sigs.k8s.io/yaml"
)

// Formats are the names that Print takes.
var Formats = []string{"table", "json", "yaml"}

// Report is plain data that can also be shown to a person.
type Report interface {
	Write(*Page)
}

// Print writes a report in one of the Formats. A table has lines of up to width characters.
func Print(w io.Writer, r Report, format string, width int) error {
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
	page := Page{width: max(width, minWidth)}
	r.Write(&page)
	_, err := io.WriteString(w, page.text.String())
	return err
}
