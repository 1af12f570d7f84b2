package ssa

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/target"
)

// recordManager keeps its claim, which covers one annotation and so blocks no upgrade.
// Without an owner, the annotation would go with the last one of the deployer.
const recordManager = client.FieldOwner("cagraft-conversion-check")

// DryRunManager makes the dry runs that try a policy. It is not the policy's Owner, whom the guard lets pass.
const DryRunManager = client.FieldOwner("cagraft-probe")

// Record writes the annotation cagraft.dev/conversion of a CRD, unless that has changed since it was read.
func (m *Manager) Record(ctx context.Context, crd *target.Target, record storage.Record) error {
	value := record.String()
	if value == crd.Versions.Record.String() {
		return nil
	}
	if size := storedSize(crd) + len(value) + crd.ClaimSize(); size > target.StorageLimit {
		return fmt.Errorf("the CRD would take %d KiB, which is past the API server's size limit", size>>10)
	}

	path := annotationPath(v1alpha1.ConversionAnnotation)
	edit := operation{"add", path, value}
	switch {
	case value == "":
		edit = operation{Op: "remove", Path: path}
	case !crd.Annotated:
		edit = operation{"add", annotationsPath, map[string]string{v1alpha1.ConversionAnnotation: value}}
	}
	_, err := m.patch(ctx, crd, []operation{{"replace", "/metadata/resourceVersion", crd.ResourceVersion}, edit}, recordManager)
	if err == nil {
		return nil
	}
	// The change that came first may be none that brings another sync.
	latest, err := m.diagnose(ctx, crd, err)
	if errors.Is(err, errStale) && latest.Versions.Equal(crd.Versions) && ctx.Err() == nil {
		return m.Record(ctx, latest, record)
	}
	return ignoreRace(err)
}

// RefusesLossyDrop reports whether the policy conversion-check would refuse a commit that drops a CRD's conversion. In doubt it would not.
func (m *Manager) RefusesLossyDrop(ctx context.Context, crd *target.Target) bool {
	commit := []operation{{Op: "remove", Path: "/spec/conversion"}}
	for i, version := range crd.Versions.All {
		commit = append(commit, operation{"add", fmt.Sprintf("/spec/versions/%d/storage", i), version.Name == crd.Versions.LossyStorage()})
	}
	_, err := m.patch(ctx, crd, commit, DryRunManager, client.DryRunAll)
	return target.IsLossyDrop(err)
}
