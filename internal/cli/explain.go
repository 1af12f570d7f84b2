package cli

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"cagraft.dev/cagraft/internal/cli/explain"
	"cagraft.dev/cagraft/internal/cli/output"
	"cagraft.dev/cagraft/internal/target"
)

func newExplainCommand() *cobra.Command {
	cluster, format := clusterFlags{namespaced: true}, formatFlag("table")
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME | WEBHOOK",
		Short: "Show why calls to a webhook or APIService pass or fail, and what to do next",
		Long: `Show why calls to a webhook or APIService pass or fail, and what to do next.

explain needs only a kubeconfig. If you lack the permission to read something,
it says so in a note, and explains the rest.`,
		Example: `  cagraft explain validate.widgets.example.com    # from 'failed calling webhook "..."'
  cagraft explain example.com/v1                  # from 'conversion webhook for ...'; or Widget.example.com
  cagraft explain widget-webhook.widget-system.svc
  cagraft explain crd/widgets.example.com
  cagraft explain cainjection/widgets -n widget-system`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one KIND/NAME, or the name of one webhook")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := cluster.connect(cmd.Context())
			if err != nil {
				return err
			}
			namespace, _, err := cluster.ToRawKubeConfigLoader().Namespace()
			if err != nil {
				return err
			}
			report, err := explain.Explain(cmd.Context(), c, slices.Concat(cluster.kinds.Kinds, target.Keyed), namespace, args[0])
			defer printLines(cmd, "note:", report.Notes)
			if err != nil {
				return err
			}
			return output.Print(cmd.OutOrStdout(), report, string(format), terminalWidth(os.Stdout))
		},
	}
	format.bind(cmd.Flags())
	cluster.bind(cmd.Flags())
	return cmd
}
