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
		Short: "Find what would block an upgrade, and optionally fix it",
		Long: `Find what would block an upgrade: another field manager that owns a caBundle
(a claim), or objects that are still stored in an old version of their CRD.

check changes nothing unless you give --fix. A fix removes claims and stale marks,
and asks a Flux object that they blocked to reconcile. It never changes the value of
a caBundle. check works without cagraft's controller and CRDs.

With -f, check reads manifests instead of the cluster. It then looks for
placeholder caBundles, and for webhooks into which nothing injects a CA.

The exit code is 0 if nothing blocks, 1 if something blocks, and 2 on an error.`,
		Example: `  cagraft check
  cagraft check --fix
  kustomize build . | cagraft check -f - --live`,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.Fix, "fix", false, "Remove the claims that block an upgrade, and the guard's marks on slots that no CAInjection serves any more.")
	flags.BoolVar(&o.DryRun, "dry-run", false, "Show what --fix would do, without changing anything.")
	flags.StringVar(&o.Deployer, "deployer", "", "The field manager that deploys the targets. Set it when check cannot tell which manager is the deployer.")
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "Check the manifests in this file or folder instead of the cluster. Use - for standard input.")
	flags.BoolVar(&o.live, "live", false, "With -f, also apply each manifest to the cluster in a dry run, under its deployer's field manager.")
	flags.StringSliceVar(&o.TrustedNamespaces, "trusted-namespaces", nil, "With -f, the namespaces whose CAInjections may write any slot. Give the same value as the controller's --trusted-namespaces.")
	flags.BoolVar(&o.strict, "strict", false, "Exit with 1 on warnings too.")
	o.filter.bind(flags)
	flags.DurationVar(&o.ExpiryNotice, "expiry-notice", 30*24*time.Hour, "Warn about a certificate that expires within this time, if less than a sixth of its lifetime is left.")
	o.migration.bind(flags, "With --fix, also migrate stored objects to their CRD's storage version. Use --migrate-storage=GROUP for one API group, or no value for all groups.")
	flags.Lookup(migrateStorageFlag).NoOptDefVal = check.AllGroups
	o.format.bind(flags)
	bindMode(flags, &o.mode)
	o.cluster.bind(flags)
	return cmd
}

func (o *checkOptions) complete() (err error) {
	fixes := o.Fix || o.DryRun
	if fixes && len(o.files) > 0 {
		return errors.New("--fix and --dry-run work on the cluster, not on manifests; drop these flags, or drop -f")
	}
	if o.live && len(o.files) == 0 {
		return errors.New("--live tries manifests on the cluster; name them with -f, or drop --live")
	}
	if len(o.migration.groups) > 0 && !fixes {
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
