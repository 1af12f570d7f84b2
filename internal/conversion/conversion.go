// Package conversion keeps cagraft from opening the way for a commit that drops a
// conversion webhook which stored objects still need.
package conversion

import (
	"context"

	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// KeptClaimRemedy is for a claim for which KeepsClaims is true.
const KeptClaimRemedy = "cagraft leaves that claim, because nothing else would stop a commit that drops the conversion webhook while stored objects still need it; " +
	"install the component conversion-check, or revert any such commit and migrate the stored objects to the newest version"

// Unprotected reports whether a commit that drops a CRD's conversion would pass once no claim blocks it, and cost objects their fields.
func Unprotected(ctx context.Context, manager *ssa.Manager, crd *target.Target) bool {
	return crd.Versions.LossyStorage() != "" && !crd.Versions.AllowsLossyDrop && !manager.RefusesLossyDrop(ctx, crd)
}

// KeepsClaims reports whether the claims that block an upgrade of a CRD are to stay, since they protect its objects.
// They go where the deployer would answer the rejection by deleting the CRD, which is worse. In doubt cagraft changes nothing.
func KeepsClaims(ctx context.Context, manager *ssa.Manager, risks *flux.Risks, crd *target.Target) bool {
	return Unprotected(ctx, manager, crd) && risks.Of(ctx, crd, flux.ByClaim).Level != flux.DataLoss
}

// FirstUnprotected returns a CRD whose objects could lose fields if its deployer tried again, or nil.
// The deployer's error names only the first CRD that was rejected, so each one counts.
func FirstUnprotected(ctx context.Context, manager *ssa.Manager, targets []*target.Target, deployer ownership.Origin) *target.Target {
	for _, t := range targets {
		if t.Kind == target.CRD && t.Origin() == deployer && Unprotected(ctx, manager, t) {
			return t
		}
	}
	return nil
}
