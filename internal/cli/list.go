package cli

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/cli/list"
	"cagraft.dev/cagraft/internal/cli/output"
	"cagraft.dev/cagraft/internal/text"
)

type listOptions struct {
	cluster  clusterFlags
	filter   filterFlags
	format   string
	trusting string
}

func newListCommand() *cobra.Command {
	var o listOptions
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List every caBundle in the cluster, and whether calls that use it pass",
		Long: `List every slot in the cluster. A slot is one place for a CA bundle, such as one
webhook's caBundle.

Each row shows the server that the slot calls, the CAInjection that serves the
slot, whether calls pass, and when the first of its certificates expires.
Slots whose calls are known to fail come first.`,
		Example: `  cagraft list -o wide
  cagraft list --trusting compromised.crt`,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.format, "output", "o", "table", "The output format: table, wide, json or yaml.")
	flags.StringVar(&o.trusting, "trusting", "", "List only the slots that trust a CA in this file.")
	o.filter.bind(flags)
	o.cluster.bind(flags)
	return cmd
}

func (o *listOptions) run(cmd *cobra.Command) (err error) {
	if o.format != "wide" && !slices.Contains(output.Formats, o.format) {
		return fmt.Errorf("--output is %q; use wide, or one of %s", o.format, text.List(output.Formats))
	}
	var options list.Options
	options.Filter, err = o.filter.parse(o.cluster.kinds.Kinds)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("trusting") {
		options.Trusting, err = readCAs(o.trusting)
		if err != nil {
			return fmt.Errorf("correct --trusting: %w", err)
		}
	}
	c, err := o.cluster.connect(cmd.Context())
	if err != nil {
		return err
	}
	report, err := list.List(cmd.Context(), c, options)
	defer printLines(cmd, "note:", report.Notes)
	if err != nil {
		return err
	}
	if len(report.Slots) == 0 {
		cmd.PrintErrln("No caBundle matches.")
	}
	report.Wide = o.format == "wide"
	return output.Print(cmd.OutOrStdout(), report, o.format, terminalWidth(os.Stdout))
}

// readCAs accepts every encoding that a source may use, and keeps expired certificates.
func readCAs(name string) (bundle.Bundle, error) {
	file, err := os.Open(name) //nolint:gosec // the user names the file
	if err != nil {
		return bundle.Bundle{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, bundle.MaxInput+1))
	if err != nil {
		return bundle.Bundle{}, err
	}
	if len(data) > bundle.MaxInput {
		return bundle.Bundle{}, fmt.Errorf("%s is larger than %d KiB; give a file with only the CAs", name, bundle.MaxInput>>10)
	}
	parsed, err := bundle.Parse(data)
	if err != nil {
		return bundle.Bundle{}, fmt.Errorf("%s: %w", name, err)
	}
	return bundle.New(parsed.Certificates...), nil
}
