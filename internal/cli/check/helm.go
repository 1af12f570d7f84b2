package check

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// conflictFindings reports the claims on caBundle with which a failed upgrade by Helm may have conflicted.
// Helm keeps its error in a Secret, of which only the labels are read.
func (r *run) conflictFindings(ctx context.Context, t *target.Target) (findings []Finding) {
	origin := t.Origin()
	for _, slot := range t.Slots {
		deployer := slot.Deployer()
		rivals := slices.DeleteFunc(slot.Claimants(), slot.MayBeDeployer)
		if origin.Kind != ownership.PlainHelm || !deployer.Applied() || len(rivals) == 0 || !r.hasFailed(ctx, origin) {
			continue
		}
		f := finding(t, slot, Warning, ConflictingClaim, remark{text: "the Helm release has failed, perhaps with 'conflict with', which happens when the chart sets a caBundle that another manager owns; " +
			"remove caBundle from the chart, or install the guard and list that manager in takeOverFrom of a CAInjection"})
		f.Manager = text.List(rivals)
		findings = append(findings, f)
	}
	return findings
}

func (r *run) hasFailed(ctx context.Context, release ownership.Origin) bool {
	failed, known := r.failedReleases[release]
	if known {
		return failed
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := r.Client.List(ctx, list, client.InNamespace(release.Namespace), client.MatchingLabels{"owner": "helm", "name": release.Name}); err != nil {
		r.note("cannot tell whether %s has failed on a claim: %v", release, err)
	}
	latest := 0
	for _, revision := range list.Items {
		if number, _ := strconv.Atoi(revision.Labels["version"]); number > latest {
			latest, failed = number, revision.Labels["status"] == "failed"
		}
	}
	r.failedReleases[release] = failed
	return failed
}
