package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/metrics"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// riskTimeout leaves the rest of a sync for the status itself.
const riskTimeout = 5 * time.Second

// written is a target, and the slots into which an injection writes a bundle.
type written struct {
	target *target.Target
	plan   ssa.Plan
}

// assess finds out which blockers put data at risk, and puts those first. It adds our
// own short claims where they do. It returns when to assess again, if ever.
func (r *Reconciler) assess(ctx context.Context, s snapshot, sum *summary) time.Time {
	key := s.injection.Key
	ctx, cancel := context.WithTimeout(ctx, riskTimeout)
	defer cancel()
	again := r.excuse(ctx, key, sum)
	risks := flux.Risks{Client: r.Client, Earlier: r.readings.Get(key)}
	for _, w := range sum.written {
		i := slices.IndexFunc(w.plan, func(d ssa.Decision) bool { return !d.Want.Empty() && r.Manager.MayBlock(d.Slot) })
		if i < 0 || risks.Of(ctx, w.target, flux.ByClaim).Level != flux.DataLoss || r.Manager.DropsClaims(ctx, w.target, w.plan[i]) {
			continue
		}
		sum.Blockers = append(sum.Blockers, Blocker{Target: w.target, Reason: v1alpha1.WriteMayBlockReason, Message: w.target.Ref().String() +
			": in this write mode, each write by cagraft blocks an upgrade until cagraft has released its claim; set --server-side-apply=auto, or install the admission policy"})
	}
	for i := range sum.Blockers {
		b := &sum.Blockers[i]
		b.Risk = risks.Of(ctx, b.Target, flux.ByClaim)
		switch b.Risk.Level {
		case flux.DataLoss:
			b.Message = "DATA LOSS: " + b.Message + ". Also, " + b.Risk.Message
		case flux.UnknownRisk:
			b.Message += ". Also, " + b.Risk.Message
		}
	}
	slices.SortFunc(sum.Blockers, func(a, b Blocker) int {
		return cmp.Or(cmp.Compare(b.Risk.Level, a.Risk.Level), cmp.Compare(a.Message, b.Message))
	})
	metrics.AtRisk(key.ObjectKey, sum.atRisk(s.stored, flux.DataLoss), sum.atRisk(s.stored, flux.UnknownRisk))

	r.readings.Set(key, risks.Readings)
	if len(risks.Readings) == 0 {
		return again
	}
	return r.Clock.Now().Add(flux.RiskInterval)
}

// atRisk counts the CRDs that the blockers and the old stored versions put at that level of risk.
func (sum *summary) atRisk(stored storedVersions, level flux.Level) int {
	crds := sets.New[string]()
	for _, b := range sum.Blockers {
		if b.Risk.Level == level {
			crds.Insert(b.Risk.CRDs...)
		}
	}
	for _, old := range stored.old {
		if old.Level == level {
			crds.Insert(old.CRDs...)
		}
	}
	return len(crds)
}
