// Package cli holds the commands of the cagraft binary.
package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cagraft.dev/cagraft/internal/text"
)

const (
	exitOK       = 0
	exitFindings = 1
	exitError    = 2
)

// exitCode ends a command that has already said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Execute runs the command line in argv, and returns the exit code.
func Execute(ctx context.Context, argv []string) int {
	root := newRoot()
	root.SetArgs(argv[1:])
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			root.PrintErrln("error:", text.Line(strings.TrimSpace(line), maxLine))
		}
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
	root.AddCommand(newRunCommand(), newCheckCommand(), newMigrateCommand(), newVersionCommand())
	return root
}
