// Package cli holds the commands of the cagraft binary.
package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

// Exit codes. 1 is kept for findings.
const (
	exitOK    = 0
	exitError = 2
)

// Execute runs the command line in argv, and returns the exit code.
func Execute(ctx context.Context, argv []string) int {
	root := newRoot()
	root.SetArgs(argv[1:])
	if err := root.ExecuteContext(ctx); err != nil {
		root.PrintErrln("error:", err)
		return exitError
	}
	return exitOK
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "cagraft",
		Short:         "Inject CA bundles into webhooks and APIServices, without blocking upgrades",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(newRunCommand(), newVersionCommand())
	return root
}
