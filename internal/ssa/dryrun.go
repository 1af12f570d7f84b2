package ssa

import (
	"cmp"
	"context"
	"errors"

	fluxssa "github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

// DryRun returns what the target would be once a deployer has applied a
// manifest to it. live is nil if it does not exist yet.
func (m *Manager) DryRun(ctx context.Context, deployer string, kind *target.Kind, manifest *unstructured.Unstructured, live *target.Target) (*target.Target, error) {
	manifest = manifest.DeepCopy()
	// An export from a cluster has these, and a deployer would not send them. It does send a resourceVersion and a uid.
	for _, field := range []string{"managedFields", "namespace"} {
		unstructured.RemoveNestedField(manifest.Object, "metadata", field)
	}
	// Flux's resource manager takes an invalid caBundle out of a CRD, which Helm and kubectl send.
	if deployer != ownership.KustomizeManager {
		options := []client.ApplyOption{client.FieldOwner(deployer), client.DryRunAll}
		if ownership.ForcesConflicts(deployer) {
			options = append(options, client.ForceOwnership)
		}
		if err := m.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(manifest), options...); err != nil {
			return nil, err
		}
		return kind.From(manifest)
	}
	_, _, merged, err := fluxssa.NewResourceManager(m.client, nil, fluxssa.Owner{Field: deployer}).Diff(ctx, manifest, fluxssa.DefaultDiffOptions())
	switch {
	case err != nil:
		return nil, cmp.Or(errors.Unwrap(err), err) // the caller names the target
	case merged != nil:
		return kind.From(merged)
	case live == nil:
		return kind.From(manifest)
	}
	return live, nil
}
