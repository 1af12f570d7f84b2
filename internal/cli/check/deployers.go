package check

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// settleDeployers reports the Kustomizations and HelmReleases whose last upgrade was
// blocked, and with --fix wakes those that nothing blocks any more. after has the fixed targets.
func (r *run) settleDeployers(ctx context.Context, after map[*target.Target]*target.Target) {
	// before and left count the blocking claims of each target.
	before, left := map[target.Ref]int{}, map[target.Ref]int{}
	for _, t := range r.blocked {
		before[t.Ref()] = len(r.blockers(t))
		left[t.Ref()] = len(r.blockers(cmp.Or(after[t], t)))
	}
	freed := func(ref target.Ref) bool { return left[ref] < before[ref] }

	byFreedClaim := func(rejection target.Rejection) bool { return rejection.Version == "" && freed(rejection.Ref) }
	var unread error
	for _, origin := range slices.SortedFunc(maps.Keys(r.deployed), func(a, b ownership.Origin) int { return cmp.Compare(a.String(), b.String()) }) {
		r.Progress("Reading " + text.Line(origin.String(), 60))
		deployer, err := flux.Get(ctx, r.Client, origin)
		anyFreed := slices.ContainsFunc(r.deployed[origin], freed)
		switch {
		case apierrors.IsNotFound(err) && anyFreed:
			r.note("%s is not on this cluster; if it is failing, run '%s' on the cluster that has it", origin, flux.WakeCommand(origin))
		case err != nil && anyFreed:
			r.cannotWake(origin, err)
		case err != nil:
			unread = cmp.Or(unread, client.IgnoreNotFound(err))
		case anyFreed && deployer.Progressing(), slices.ContainsFunc(deployer.Rejections(r.Kinds), byFreedClaim):
			r.wake(ctx, deployer)
		default:
			r.settleRejections(ctx, deployer, left)
		}
	}
	if unread != nil {
		r.note("cannot tell whether an upgrade by Flux is blocked already: %v", unread)
	}
}

// settleRejections reports each rejection of a deployer that no claim explains.
func (r *run) settleRejections(ctx context.Context, deployer flux.Deployer, claims map[target.Ref]int) {
	var unblocked []*target.Target
	stillBlocked := false
	for _, rejection := range deployer.Rejections(r.Kinds) {
		ref := rejection.Ref
		if !slices.Contains(r.deployed[deployer.Origin], ref) {
			continue
		}
		t, err := target.Get(ctx, r.Client, ref)
		switch {
		case err != nil:
			r.note("cannot tell what blocks %s: %v", deployer.Origin, err)
		case r.reportStuckOnVersions(ctx, t, rejection):
			stillBlocked = true
		case r.bundleBlocks(ctx, t):
			stillBlocked = true
			r.addBlocking(ctx, t, finding(t, target.Slot{}, Blocks, Rejected,
				remark{text: "the deployer's upgrade is rejected, since it makes the APIService local or insecure while the APIService has a caBundle; " + target.EmptyBundleRemedy}), "", flux.ByClaim)
		case claims[ref] > 0:
			stillBlocked = true
		default:
			unblocked = append(unblocked, t)
		}
	}
	if stillBlocked || len(unblocked) == 0 {
		return
	}

	state, remedy := Warning, "use --fix to make the deployer try again, and if the upgrade fails again, correct the manifest"
	switch {
	case r.DryRun:
		remedy = "would ask the deployer to try again"
	case r.Fix && r.wake(ctx, deployer):
		state, remedy = Fixed, "asked the deployer to try again"
	}
	for _, t := range unblocked {
		r.report.Findings = append(r.report.Findings, finding(t, target.Slot{}, state, Stalled,
			remark{text: "the deployer's last upgrade failed with the error of a blocked upgrade, but nothing blocks the upgrade now; " + remedy}))
	}
}

// bundleBlocks reports whether an APIService has a bundle that no policy would drop.
func (r *run) bundleBlocks(ctx context.Context, t *target.Target) bool {
	if t.Kind != target.APIService || len(t.Slots) == 0 || t.Slots[0].Value() == "" {
		return false
	}
	drops, _ := r.claims.Harmless(ctx, t, t.Slots[0]) // in doubt it blocks
	return !drops
}

// wake matters most to a HelmRelease, which may have given up for good.
func (r *run) wake(ctx context.Context, deployer flux.Deployer) bool {
	crds, err := r.everyCRD(ctx)
	if err != nil {
		r.cannotWake(deployer.Origin, err)
		return false
	}
	if crd := conversion.FirstUnprotected(ctx, r.Manager, crds, deployer.Origin); crd != nil {
		r.note("%s was not asked to try again, since its commit may drop the conversion of %s, which stored objects still need", deployer.Origin, crd.Name)
		return false
	}
	if _, err := deployer.Wake(ctx, r.Client, time.Now().Format(time.RFC3339Nano)); err != nil {
		r.cannotWake(deployer.Origin, err)
		return false
	}
	r.note("asked %s, which is failing, to try again", deployer.Origin)
	return true
}

func (r *run) cannotWake(origin ownership.Origin, err error) {
	r.note("cannot ask %s to try again; if it is failing, run '%s': %v", origin, flux.WakeCommand(origin), err)
}

// everyCRD also returns the CRDs that the flags leave out, since a deployer applies them all the same.
func (r *run) everyCRD(ctx context.Context) ([]*target.Target, error) {
	if r.allCRDs != nil {
		return r.allCRDs, nil
	}
	crds := []*target.Target{}
	if err := kube.EachTarget(ctx, r.Client, target.CRD, labels.Everything(), func(t *target.Target) { crds = append(crds, t) }); err != nil {
		return nil, err
	}
	r.allCRDs = crds
	return crds, nil
}
