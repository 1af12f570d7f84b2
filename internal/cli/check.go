package cli

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/cli/manifest"
	"cagraft.dev/cagraft/internal/cli/output"
	"cagraft.dev/cagraft/internal/migration"
	"cagraft.dev/cagraft/internal/ssa"
)

type checkOptions struct {
	check.Options

	cluster   clusterFlags
	files     []string
	live      bool
	filter    filterFlags
	format    formatFlag
	strict    bool
	mode      ssa.Mode
	migration migrationFlags
}

func newCheckCommand() *cobra.Command {
	o := checkOptions{format: "table"}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find, and remove, the claims on caBundle and the old stored versions that would block an upgrade",
		Long: `Find, and remove, the claims on caBundle and the old stored versions that would block an upgrade.
It needs no controller and no CRD, and never changes a value.
With -f it checks manifests instead, for placeholders and for slots that nothing injects.

It exits with 0 if nothing blocks, 1 if something does, and 2 on an error.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.Fix, "fix", false, "Remove the blocking claims, and the guard's marks that nothing backs.")
	flags.BoolVar(&o.DryRun, "dry-run", false, "Show what --fix would do.")
	flags.StringVar(&o.Deployer, "deployer", "", "The field manager that deploys the targets, where that cannot be told.")
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "Check this file or folder instead of the cluster; - is standard input.")
	flags.BoolVar(&o.live, "live", false, "With -f, also try each manifest on the cluster, in a dry run as its deployer.")
	flags.StringSliceVar(&o.TrustedNamespaces, "trusted-namespaces", nil, "With -f, the value that the controller has for this flag.")
	flags.BoolVar(&o.strict, "strict", false, "Exit with 1 on warnings too.")
	o.filter.bind(flags)
	flags.DurationVar(&o.ExpiryNotice, "expiry-notice", 30*24*time.Hour, "Warn of certificates that expire within this time, once five sixths of their life are over.")
	o.migration.bind(flags, "With --fix, also migrate stored objects to their CRD's storage version: in each API group, or with =GROUP in that one.")
	flags.Lookup(migrateStorageFlag).NoOptDefVal = check.AllGroups
	o.format.bind(flags)
	bindMode(flags, &o.mode)
	o.cluster.bind(flags)
	return cmd
}

func (o *checkOptions) complete() (err error) {
	if len(o.files) > 0 && (o.Fix || o.DryRun) {
		return errors.New("--fix and --dry-run are for the cluster's claims; drop them, or drop -f")
	}
	if o.live && len(o.files) == 0 {
		return errors.New("--live tries manifests on the cluster; name them with -f, or drop it")
	}
	if len(o.migration.groups) > 0 && !o.Fix && !o.DryRun {
		return errors.New("--migrate-storage writes objects; add --fix, or --dry-run to see what it would do")
	}
	if err := o.migration.validate(check.AllGroups); err != nil {
		return err
	}
	o.MigratedGroups, o.MigrationDelay = o.migration.groups, o.migration.delay
	o.Filter, err = o.filter.parse(o.cluster.kinds.Kinds)
	return err
}

func (o *checkOptions) check(cmd *cobra.Command) (check.Report, error) {
	checker := check.Checker{Options: o.Options}
	if len(o.files) == 0 || o.live {
		c, err := o.cluster.connect(cmd.Context())
		if err != nil {
			return check.Report{}, err
		}
		checker.Client, checker.Manager = c, ssa.NewManager(c, o.mode, clock.RealClock{})
	}
	if len(o.MigratedGroups) > 0 {
		config, err := o.cluster.config()
		if err == nil {
			checker.Migrator, err = migration.New(config)
		}
		if err != nil {
			return check.Report{}, err
		}
	}
	if len(o.files) == 0 {
		return checker.Run(cmd.Context()), nil
	}
	manifests, err := manifest.Load(o.cluster.kinds.Kinds, o.files, cmd.InOrStdin())
	if err != nil {
		return check.Report{}, err
	}
	return checker.RunOn(cmd.Context(), manifests), nil
}

func (o *checkOptions) run(cmd *cobra.Command) error {
	if err := o.complete(); err != nil {
		return err
	}

	o.Progress = progressLine(os.Stderr)
	report, err := o.check(cmd)
	o.Progress("")
	if err != nil {
		return err
	}

	if err := output.Print(cmd.OutOrStdout(), &report, string(o.format), terminalWidth(os.Stdout)); err != nil {
		return err
	}
	printLines(cmd, "note:", report.Notes)
	printLines(cmd, "error:", report.Errors)
	switch {
	case len(report.Errors) > 0:
		return exitCode(exitError)
	case report.Count(check.Blocks, check.WouldFix) > 0, o.strict && report.Count(check.Warning) > 0:
		return exitCode(exitFindings)
	}
	return nil
}
