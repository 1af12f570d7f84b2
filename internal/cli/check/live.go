package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/manifest"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// dryRun is a target before and after the dry run of its manifest. Either is nil if there is none.
type dryRun struct {
	live, merged *target.Target
	// deployer is empty if it is unknown.
	deployer string
}

// skips reports whether the deployer would not apply the manifest.
func (result dryRun) skips(m manifest.Target) bool {
	switch {
	case result.deployer != ownership.KustomizeManager:
		return false
	case result.live == nil:
		return m.Ignored()
	}
	return m.Ignored() || result.live.Ignored() || m.OnlyCreated()
}

// dryRun reports what the cluster would refuse of a manifest, or keep in spite of it.
func (r *run) dryRun(ctx context.Context, m manifest.Target) (result dryRun, reachable bool) {
	if version := m.Object.GroupVersionKind().Version; m.Kind.Optional && version != m.Kind.Resource.Version {
		r.fail("%s was not tried; give --extra-kind the version of its manifest, %s", m.Ref(), version)
		return result, true
	}
	var err error
	result.live, err = target.Get(ctx, r.Client, m.Ref())
	switch {
	case disconnected(err) && m.Name != "":
		r.fail("the check stopped at %s; check the connection and your credentials: %v", m.Ref(), err)
		return result, false
	case client.IgnoreNotFound(err) != nil:
		r.fail("%s was not tried: %v", m.Ref(), err)
		return result, true
	}
	t := cmp.Or(result.live, m.Target)
	if m.Forced() {
		t = t.AsForced()
	}
	deployer, err := r.deployerOf(t)
	if err != nil {
		r.fail("%s was not tried: %v", m.Ref(), err)
		return result, true
	}

	result.deployer = deployer
	if result.skips(m) {
		return result, true
	}
	m = asDeployed(m, deployer)

	// dropped are the live slots that the manifest no longer has.
	dropped := slices.DeleteFunc(slices.Clone(t.Slots), func(s target.Slot) bool { _, kept := m.Slot(s.Name); return kept })
	blockers := slices.DeleteFunc(r.blockers(t), func(b blocker) bool {
		return !slices.ContainsFunc(dropped, func(s target.Slot) bool { return s.Name == b.slot.Name })
	})
	result.merged, err = r.Manager.DryRun(ctx, deployer, m.Kind, m.Object, result.live)
	switch {
	case isRejection(err):
		r.reportRejection(ctx, t, deployer, err, blockers, len(dropped) > 0)
	case kube.LacksPermission(err):
		r.fail("%s was not tried, since a dry run needs permission to create and patch it: %v", m.Ref(), err)
	case err != nil:
		r.fail("%s was not tried: %v", m.Ref(), err)
	default:
		r.reportLossyDrop(ctx, m, result.live)
		for _, slot := range dropped {
			if _, stays := result.merged.Slot(slot.Name); stays {
				f := finding(t, slot, Blocks, LeftInPlace, remark{text: "the manifest drops this slot, but the apply of " + deployer +
					" would leave the slot in place, since another manager owns it; run 'cagraft check --fix' before you deploy the manifest"})
				f.Manager = text.List(managersOf(slices.DeleteFunc(slices.Clone(blockers), func(b blocker) bool { return b.slot.Name != slot.Name })))
				r.report.Findings = append(r.report.Findings, f)
			}
		}
	}
	return result, true
}

func managersOf(blockers []blocker) []string {
	managers := sets.New[string]()
	for _, b := range blockers {
		managers.Insert(b.Manager)
	}
	return sets.List(managers)
}

// deployerOf returns the field manager under whose name a manifest of the target is applied.
func (r *run) deployerOf(t *target.Target) (string, error) {
	if r.Deployer != "" {
		return r.Deployer, nil
	}
	appliers, updaters := sets.New[string](), sets.New[string]()
	for _, slot := range t.Slots {
		appliers.Insert(slot.Candidates()...)
		if deployer := slot.Deployer(); deployer.Applied() {
			appliers.Insert(deployer.Manager)
		} else if deployer.Deployer {
			updaters.Insert(deployer.Manager)
		}
	}
	labelled := t.Origin().Manager()
	switch {
	case appliers.Len() == 1:
		return appliers.UnsortedList()[0], nil
	case appliers.Len() > 1:
		return "", fmt.Errorf("cagraft cannot tell which of %s deploys it; name the deployer with --deployer", text.List(sets.List(appliers)))
	case updaters.Len() > 0:
		return "", fmt.Errorf("%s deploys it without server-side apply, which a dry run cannot imitate; "+
			"leave the manifest out, or use --deployer to name a deployer that uses server-side apply", text.List(sets.List(updaters)))
	default:
		return cmp.Or(labelled, ownership.KustomizeManager), nil
	}
}

// liveInjections returns the CAInjections of the cluster that no manifest replaces.
func (r *run) liveInjections(ctx context.Context, replaced []*v1alpha1.CAInjection) (found []*v1alpha1.CAInjection) {
	inManifests := sets.New[client.ObjectKey]()
	for _, obj := range replaced {
		inManifests.Insert(client.ObjectKeyFromObject(obj))
	}
	err := kube.EachCAInjection(ctx, r.Client, "", func(obj *v1alpha1.CAInjection) {
		if !inManifests.Has(client.ObjectKeyFromObject(obj)) {
			found = append(found, &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: obj.Namespace, Name: obj.Name}, Spec: obj.Spec})
		}
	})
	if err != nil {
		r.note("cannot tell which slots the cluster's CAInjections select: %v", err)
	}
	return found
}
