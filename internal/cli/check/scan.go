package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/cli/manifest"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/migration"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// Options say what to check, and whether to fix it.
type Options struct {
	diagnosis.Filter
	// ExpiryNotice is how long before its end a certificate is reported.
	ExpiryNotice time.Duration
	Fix, DryRun  bool
	// Deployer is the field manager to treat as the deployer, in each slot where it is a candidate.
	Deployer string
	// TrustedNamespaces are the controller's. Only manifests need them.
	TrustedNamespaces []string
	// MigratedGroups are the API groups whose stored objects a fix migrates, after MigrationDelay.
	MigratedGroups []string
	MigrationDelay time.Duration
	// Progress is told each step of the work.
	Progress func(string)
}

// Checker checks one cluster, or manifests. For those, Client and Manager may be nil.
type Checker struct {
	Client  client.Client
	Manager *ssa.Manager
	// Migrator is needed only for MigratedGroups.
	Migrator *migration.Migrator
	Options
}

// run is the state of one check.
type run struct {
	Checker

	report Report
	// These are the only targets that are kept. allCRDs is read when it is first needed.
	blocked, borrowed, marked, crds, allCRDs []*target.Target
	// keptClaims has the CRDs whose blocking claims protect their objects.
	keptClaims sets.Set[target.Ref]
	// migrated and stuckOnVersions have the names of CRDs.
	migrated, stuckOnVersions sets.Set[string]
	// deployed has the targets of each of Flux's deployers.
	deployed       map[ownership.Origin][]target.Ref
	claims         *guard.Claims
	injections     map[client.ObjectKey]readInjection
	risks          flux.Risks
	cluster        diagnosis.Cluster
	failedReleases map[ownership.Origin]bool
	inventory      manifest.Inventory
	// uninjected has the Services that have been reported as NotInjected.
	uninjected sets.Set[types.NamespacedName]
	// namespaceLabels are the labels of cagraft's namespace. They are read when they are first needed.
	namespaceLabels labels.Set
	// annotationsUnserved is set if nothing is seen to serve cainjector's annotations.
	annotationsUnserved bool
	// kept counts the placeholders that would change nothing.
	kept int
}

func (c Checker) newRun() *run {
	r := &run{
		Checker: c, report: Report{Findings: []Finding{}},
		claims:    &guard.Claims{Client: c.Client, Clock: clock.RealClock{}},
		inventory: manifest.Inventory{Client: c.Client}, failedReleases: map[ownership.Origin]bool{}, uninjected: sets.New[types.NamespacedName](),
		keptClaims: sets.New[target.Ref](), migrated: sets.New[string](), stuckOnVersions: sets.New[string](),
		deployed:   map[ownership.Origin][]target.Ref{},
		injections: map[client.ObjectKey]readInjection{}, risks: flux.Risks{Client: c.Client},
	}
	r.cluster = diagnosis.Cluster{Client: c.Client, Note: r.note}
	return r
}

// Run checks all that it may, and reports the rest as errors.
func (c Checker) Run(ctx context.Context) Report {
	r := c.newRun()
	r.readInjections(ctx)
	for _, kind := range c.Kinds {
		err := r.scan(ctx, kind)
		if disconnected(err) {
			r.fail("the check stopped at %s; check the connection and your credentials: %v", kind.Name, err)
			break
		}
		switch {
		case apierrors.IsNotFound(err) && kind.Optional:
			r.note("%s was not checked, since the cluster does not serve %s in %s", kind.Name, kind.CRD().Name, kind.Resource.Version)
		// Few may list Secrets, and most clusters have none that is a target.
		case apierrors.IsForbidden(err) && kind.Keyed:
			if r.isAskedFor(kind) {
				r.note("%s was not checked, since you lack permission to list it", kind.Name)
			}
		case apierrors.IsForbidden(err):
			r.fail("%s was not checked; get permission to list it, or leave the kind out with --kind: %v", kind.Name, err)
		case err != nil:
			r.fail("%s was only partly checked; try again: %v", kind.Name, err)
		}
	}
	r.migrateAll(ctx)
	if r.report.Checked > 0 {
		r.checkPolicies(ctx)
		r.excuse(ctx)
	}
	r.settleBorrowed(ctx)
	r.settle(ctx)
	r.settleVersions(ctx)
	r.settleFailedApplies(ctx)
	r.settleMarks(ctx)
	return r.finish()
}

func disconnected(err error) bool {
	if err == nil {
		return false
	}
	reason := apierrors.ReasonForError(err)
	return reason == metav1.StatusReasonUnknown || reason == metav1.StatusReasonUnauthorized
}

func (r *run) finish() Report {
	exactName := r.Name != "" && !strings.Contains(r.Name, "*")
	if exactName && r.report.Checked == 0 && len(r.report.Errors) == 0 {
		r.fail("no target is named %q; correct --name, --kind or --selector", r.Name)
	}
	r.report.sort()
	return r.report
}

func (r *run) fail(format string, args ...any) {
	r.report.Errors = append(r.report.Errors, fmt.Sprintf(format, args...))
}

func (r *run) note(format string, args ...any) { r.report.Notes.Add(format, args...) }

func (r *run) scan(ctx context.Context, kind *target.Kind) error {
	return r.Each(ctx, r.Client, kind, func(t *target.Target) {
		r.Progress(fmt.Sprintf("Checked %s, now at %s", text.Count(r.report.Checked, "target"), kind.Resource.Resource))
		r.report.Checked++
		r.report.Findings = append(r.report.Findings, slices.Concat(
			bundleFindings(t, time.Now(), r.ExpiryNotice), r.verdictFindings(ctx, t), r.referenceFindings(ctx, t), r.unmanagedFindings(t), keyFindings(t),
			r.argoCDFindings(ctx, t), r.lockoutFindings(ctx, t, nil), r.conflictFindings(ctx, t))...)
		if t.Kind == target.CRD {
			r.crds = append(r.crds, t)
		}
		if len(r.blockers(t)) > 0 {
			r.blocked = append(r.blocked, t)
		}
		canBeBlocked := len(t.Slots) > 0 || len(t.Versions.All) > 0
		if origin := t.Origin(); flux.Kinds[origin.Kind] != nil && canBeBlocked {
			r.deployed[origin] = append(r.deployed[origin], t.Ref())
		}
		if t.Borrowed != nil {
			r.borrowed = append(r.borrowed, t)
		}
		if slices.ContainsFunc(t.Slots, target.Slot.Guarded) {
			r.marked = append(r.marked, t)
		}
	})
}
