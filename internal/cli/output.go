package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cagraft.dev/cagraft/internal/cli/output"
	"cagraft.dev/cagraft/internal/text"
)

// formatFlag is --output.
type formatFlag string

func (f *formatFlag) bind(flags *pflag.FlagSet) {
	flags.VarP(f, "output", "o", "The output format: table, json or yaml.")
}

func (f *formatFlag) String() string { return string(*f) }
func (f *formatFlag) Type() string   { return "string" }

func (f *formatFlag) Set(value string) error {
	if !slices.Contains(output.Formats, value) {
		return fmt.Errorf("use one of %s", text.List(output.Formats))
	}
	*f = formatFlag(value)
	return nil
}

// printLines writes text from the cluster to standard error.
func printLines(cmd *cobra.Command, lead string, lines []string) {
	for _, line := range lines {
		cmd.PrintErrln(lead, text.Line(line, maxLine))
	}
}
