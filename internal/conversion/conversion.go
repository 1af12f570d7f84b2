// Package conversion keeps cagraft from opening the way for a commit that drops a
// conversion webhook which stored objects still need.
package conversion

import (
	"context"

	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// KeptClaimRemedy is for a claim for which KeepsClaims is true.
const KeptClaimRemedy = "cagraft leaves that claim, since nothing else stops a commit that drops the conversion while stored objects need it; " +
	"migrate those objects, or install the component conversion-check"

// Unprotected reports whether a commit that drops a CRD's conversion would pass once no claim blocks it, and cost objects their fields.
func Unprotected(ctx context.Context, manager *ssa.Manager, crd *target.Target) bool {
	return crd.Versions.NeedsConversion() && !crd.Versions.AllowsLossyDrop && !manager.RefusesLossyDrop(ctx, crd)
}

// KeepsClaims reports whether the claims that block an upgrade of a CRD are to stay, since they protect its objects.
// They go where the deployer would answer the rejection by deleting the CRD, which is worse.
func KeepsClaims(ctx context.Context, manager *ssa.Manager, risks *flux.Risks, crd *target.Target) bool {
	return Unprotected(ctx, manager, crd) && risks.Of(ctx, crd, flux.ByClaim).Level != flux.DataLoss
}
