// Package cli holds the commands of the cagraft binary.
package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/controllers/servers"
	"cagraft.dev/cagraft/internal/cli/output"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

const (
	exitOK       = 0
	exitFindings = 1
	exitError    = 2
)

// overview defines the words that the commands' help and messages use.
const overview = `cagraft injects CA bundles into admission webhooks, CRD conversion webhooks and
APIServices. It leaves caBundle without an owner in metadata.managedFields, so
the field never blocks an upgrade by Flux or Helm.

Its help and messages use these words:
  target    An object that takes a bundle, such as a webhook configuration.
  slot      One place for a bundle in a target, such as one webhook's caBundle.
  claim     A field manager's ownership of a slot, in metadata.managedFields.
  deployer  The field manager that deploys a target, such as helm-controller.
  guard     cagraft's admission policies, which stop a deploy from overwriting a bundle.
  mark      cagraft's record of a slot, in the annotation cagraft.dev/injected-by.`

// exitCode ends a command that has already said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Environment is what the controller takes from its machine.
type Environment struct {
	Clock clock.WithTickerAndDelayedExecution
	// Dial is for probes.
	Dial servers.DialFunc
}

// Execute runs the command line in argv, and returns the exit code.
func Execute(ctx context.Context, argv []string, env Environment) int {
	root := newRoot(env)
	args := argv[1:]
	// kubectl finds a plug-in, and its completion, by these names.
	switch filepath.Base(argv[0]) {
	case "kubectl_complete-cagraft":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
		fallthrough
	case "kubectl-cagraft":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl cagraft"}
	}
	root.SetArgs(args)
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

func newRoot(env Environment) *cobra.Command {
	root := &cobra.Command{
		Use:           "cagraft",
		Short:         "Inject CA bundles into webhooks and APIServices, without blocking upgrades",
		Long:          overview,
		SilenceUsage:  true,
		SilenceErrors: true,
		// Cobra's own answer to an unknown command takes several lines.
		Args:                       knownCommand,
		SuggestionsMinimumDistance: 2,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if cmd == root && root.Flags().NArg() > 0 {
			return knownCommand(root, root.Flags().Args())
		}
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(newRunCommand(env), newCheckCommand(), newExplainCommand(), newListCommand(), newMigrateCommand(), newVersionCommand())
	for _, cmd := range root.Commands() {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
		if cmd.Args == nil {
			cmd.Args = onlyFlags
		}
		for flag, choices := range flagChoices() {
			if cmd.Flags().Lookup(flag) != nil {
				cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
			}
		}
	}
	return root
}

func knownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if similar := root.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	return fmt.Errorf("unknown command %q; see '%s --help'", args[0], root.CommandPath())
}

func onlyFlags(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flags().Lookup("filename") != nil:
		return fmt.Errorf("unexpected argument %q; put -f before each file or folder", args[0])
	}
	return fmt.Errorf("unexpected argument %q; see '%s --help' for the flags", args[0], cmd.CommandPath())
}

func flagChoices() map[string][]string {
	var kinds []string
	for _, kind := range target.BuiltIn {
		kinds = append(kinds, kind.Short)
	}
	return map[string][]string{
		"kind":              kinds,
		"output":            output.Formats,
		"server-side-apply": {string(ssa.Auto), string(ssa.Always), string(ssa.Never)},
		"log-level":         logLevels,
		"log-encoding":      logEncodings,
	}
}
