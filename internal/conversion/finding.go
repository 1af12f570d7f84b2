package conversion

import (
	"context"
	"slices"
	"strings"

	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/target"
)

// Finding is what the old stored versions of a CRD mean for its objects.
type Finding struct {
	flux.Risk
	// Remarks are whole sentences: the problem, what is at stake, and the remedy.
	Remarks []string
}

// Assess returns the finding for a CRD that has an old stored version. migrates tells whether cagraft migrates the CRD's API group.
func Assess(ctx context.Context, risks *flux.Risks, crd *target.Target, migrates bool) Finding {
	f := Finding{Risk: risks.Of(ctx, crd, flux.AsInvalid), Remarks: []string{crd.Versions.Describe()}}
	if f.Message != "" {
		f.Remarks = append(f.Remarks, "And "+f.Message)
	}
	if crd.Versions.LosesFields() {
		f.Level, f.CRDs = flux.DataLoss, append(slices.Clone(f.CRDs), crd.Name)
	}
	remedy := crd.Versions.Remedy(crd.Name)
	if migrates && remedy == storage.MigrationRemedy(crd.Name) {
		remedy = "cagraft migrates these objects by itself, once the delay of --migrate-storage-after has passed"
	}
	f.Remarks = append(f.Remarks, remedy)
	return f
}

// Describe returns the finding as the message of a condition or an event.
func (f Finding) Describe(crd target.Ref) string {
	message := crd.String() + ": " + strings.Join(f.Remarks, ". ")
	if f.Level == flux.DataLoss {
		return "DATA LOSS: " + message
	}
	return message
}
