package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/manifest"
	"cagraft.dev/cagraft/internal/cli/migrate"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

type migrateOptions struct {
	migrate.Options

	cluster      clusterFlags
	files        []string
	outputDir    string
	postRenderer bool
	// notes say what could not be read.
	notes     []string
	inventory manifest.Inventory
}

func newMigrateCommand() *cobra.Command {
	var o migrateOptions
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Print CAInjections that replace cainjector's annotations",
		Long: `Find cainjector's annotations, such as cert-manager.io/inject-ca-from, in the
cluster or in manifests, and print CAInjections that inject the same CAs.
migrate writes nothing to the cluster.

The exit code is 0 if everything was converted, 1 if you must convert or correct
something yourself, and 2 on an error.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "Read the manifests in this file or folder instead of the cluster. Use - for standard input.")
	flags.StringSliceVar(&o.TrustedNamespaces, "trusted-namespaces", nil, "The namespaces whose CAInjections may write any slot. Give the same value as the controller's --trusted-namespaces.")
	flags.StringVar(&o.outputDir, "output-dir", "", "Write the CAInjections into this folder, with a subfolder for each namespace, instead of printing them.")
	flags.BoolVar(&o.postRenderer, "post-renderer", false, "Instead of CAInjections, print Flux patches that remove placeholder caBundles from the manifests. A cluster without the guard needs these patches.")
	o.cluster.bind(flags)
	return cmd
}

func (o *migrateOptions) run(cmd *cobra.Command) error {
	if o.postRenderer && o.outputDir != "" {
		return errors.New("--post-renderer prints its patches, and writes no folder; drop --output-dir")
	}
	read := o.readCluster
	if len(o.files) > 0 {
		read = o.readFiles
	}
	targets, err := read(cmd)
	if err != nil {
		return err
	}
	if o.postRenderer {
		if o.isUnrendered(targets) {
			printLines(cmd, "Nothing was read:", o.notes)
			return exitCode(exitFindings)
		}
		return printPostRenderers(cmd, targets)
	}
	result := migrate.Convert(cmd.Context(), targets, o.Options)

	if err := o.write(cmd, result.Injections); err != nil {
		return err
	}
	section := func(heading string, lines []string) {
		if len(lines) > 0 {
			cmd.PrintErrln(heading)
		}
		printLines(cmd, " ", lines)
	}
	section("Not converted:", result.Unconverted)
	section("Passed over:", slices.Concat(o.notes, result.PassedOver))
	section("Missing:", o.missing(cmd.Context(), targets))
	section("The access rule would deny:", result.Denied)
	section("Once the CAInjections are Ready, turn cainjector off. If cainjector must keep running, remove its annotations from Git instead, and from the cluster with these commands:", result.Annotations)
	switch {
	case len(result.Unconverted)+len(result.Denied) > 0:
		return exitCode(exitFindings)
	case o.isUnrendered(targets):
		return exitCode(exitFindings)
	case len(result.Injections) == 0:
		cmd.PrintErrln("No target has one of cainjector's annotations.")
	}
	return nil
}

func (o *migrateOptions) isUnrendered(targets []*target.Target) bool {
	return len(targets) == 0 && o.inventory.Manifests != nil && o.inventory.Manifests.Unrendered() != ""
}

func (o *migrateOptions) write(cmd *cobra.Command, injections []v1alpha1.CAInjection) error {
	out, err := migrate.Encode(injections)
	if o.outputDir != "" {
		var folders []string
		folders, err = migrate.WriteFolders(o.outputDir, injections)
		out = strings.Join(append(folders, ""), "\n")
	}
	if err == nil {
		_, err = fmt.Fprint(cmd.OutOrStdout(), out)
	}
	return err
}

func printPostRenderers(cmd *cobra.Command, targets []*target.Target) error {
	out, err := migrate.PostRenderers(targets)
	if err != nil {
		return err
	}
	if out == "" {
		cmd.PrintErrln("No target has a placeholder.")
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), out)
	return err
}

// missing lists the Services and Certificates that annotated targets need, and that do not exist.
func (o *migrateOptions) missing(ctx context.Context, targets []*target.Target) []string {
	lines := sets.New[string]()
	for _, t := range targets {
		if t.InjectorAnnotation() == "" {
			continue
		}
		if missing := o.inventory.MissingCertificate(ctx, t); missing != "" {
			lines.Insert(t.Ref().String() + ": " + missing)
		}
		for _, slot := range t.Slots {
			lines.Insert(o.inventory.MissingService(ctx, slot.Address))
		}
	}
	return sets.List(lines.Delete(""))
}

func (o *migrateOptions) readFiles(cmd *cobra.Command) ([]*target.Target, error) {
	manifests, err := manifest.Load(o.cluster.kinds.Kinds, o.files, cmd.InOrStdin())
	var targets []*target.Target
	for _, m := range manifests.Targets {
		targets = append(targets, m.Target)
	}
	o.Allows, o.notes, o.inventory.Manifests = manifests.Allows, manifests.Notes, manifests
	if unrendered := manifests.Unrendered(); unrendered != "" {
		o.notes = append(o.notes, unrendered)
	}
	return targets, err
}

func (o *migrateOptions) readCluster(cmd *cobra.Command) ([]*target.Target, error) {
	c, err := o.cluster.connect(cmd.Context())
	if err != nil {
		return nil, err
	}
	o.inventory.Client = c
	o.Allows = func(ctx context.Context, key client.ObjectKey) (bool, error) {
		secret := kube.Secret.Metadata()
		err := c.Get(ctx, key, secret)
		// A Secret that does not exist yet is assumed to allow injection.
		return err != nil || source.AllowsInjection(secret), client.IgnoreNotFound(err)
	}

	progress := progressLine(os.Stderr)
	defer progress("")
	var targets []*target.Target
	for _, kind := range o.cluster.kinds.Kinds {
		progress("Reading " + kind.Resource.Resource)
		err := kube.EachTarget(cmd.Context(), c, kind, labels.Everything(), func(t *target.Target) { targets = append(targets, t) })
		if kind.Optional && apierrors.IsNotFound(err) {
			o.notes = append(o.notes, kind.Name+": its CRD "+kind.CRD().Name+" is not installed")
		} else if err != nil {
			return nil, fmt.Errorf("cannot list %s: %w", kind.Resource.Resource, err)
		}
	}
	return targets, nil
}
