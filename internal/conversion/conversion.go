// Package conversion keeps cagraft from unblocking a commit that drops a conversion webhook while stored objects still need it.
package conversion

import (
	"context"

	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// KeptClaimRemedy explains a claim that stays because KeepsClaims is true.
const KeptClaimRemedy = "cagraft leaves that claim, because nothing else would stop a commit that drops the conversion webhook while stored objects still need it; " +
	"install the component conversion-check, or revert any such commit and migrate the stored objects to the newest version"

// Unprotected reports whether only a blocking claim stops a commit that drops the CRD's conversion webhook, and
// stored objects would lose fields through that commit.
func Unprotected(ctx context.Context, manager *ssa.Manager, crd *target.Target) bool {
	return crd.Versions.LossyStorage() != "" && !crd.Versions.AllowsLossyDrop && !manager.RefusesLossyDrop(ctx, crd)
}

// KeepsClaims reports whether the claims that block an upgrade of a CRD must stay, because they protect its objects.
// The claims are removed anyway if the deployer would answer the rejected upgrade by deleting the CRD, which is
// worse. If the deployer cannot be read, the claims stay.
func KeepsClaims(ctx context.Context, manager *ssa.Manager, risks *flux.Risks, crd *target.Target) bool {
	return Unprotected(ctx, manager, crd) && risks.Of(ctx, crd, flux.ByClaim).Level != flux.DataLoss
}

// FirstUnprotected returns a CRD whose objects could lose fields if the deployer tried again, or nil. It checks all
// CRDs of the deployer, because the deployer's error names only the first CRD that was rejected.
func FirstUnprotected(ctx context.Context, manager *ssa.Manager, targets []*target.Target, deployer ownership.Origin) *target.Target {
	for _, t := range targets {
		if t.Kind == target.CRD && t.Origin() == deployer && Unprotected(ctx, manager, t) {
			return t
		}
	}
	return nil
}
