package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	ssaerrors "github.com/fluxcd/pkg/ssa/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/internal/cli/manifest"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// isRejection reports whether the deployer would get the error too. Any other error is a failure of the dry run itself.
func isRejection(err error) bool {
	if err == nil || kube.LacksPermission(err) {
		return false
	}
	return ssaerrors.IsImmutableError(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || deniedByAdmission(err)
}

// conflictsBeyondTheBundle reports whether an apply conflicts over a field that no CAInjection frees.
func conflictsBeyondTheBundle(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Details != nil && slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool {
		return cause.Type == metav1.CauseTypeFieldManagerConflict && !strings.HasSuffix(cause.Field, target.BundleField)
	})
}

func deniedByAdmission(err error) bool {
	return strings.Contains(err.Error(), "denied request") || strings.Contains(err.Error(), "denied the request")
}

// reportRejection takes the claims on the slots that the manifest drops.
func (r *run) reportRejection(ctx context.Context, t *target.Target, deployer string, err error, blockers []blocker, dropsASlot bool) {
	problem, remedy := Rejected, "To deploy it: correct the manifest"
	var version string
	if rejections := target.BuiltIn.RejectionsIn(err.Error()); len(rejections) > 0 {
		version = rejections[0].Version
	}
	switch {
	case version != "" && version == t.Versions.Storage:
		problem, remedy = OldStoredVersion, skippedReleaseRemedy(t)
	case version != "":
		problem, remedy = OldStoredVersion, t.Versions.Remedy(t.Name)
	case deniedByAdmission(err):
		remedy = "To deploy it: do what that admission policy or webhook asks for"
	case conflictsBeyondTheBundle(err):
		remedy = "To deploy it: take that field out of the manifest, or give it the value that the other manager sets, or force the conflict"
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		remedy = "To deploy it: take the field out of the manifest, or list that manager in takeOverFrom of a CAInjection"
	case apierrors.IsConflict(err), strings.Contains(err.Error(), "metadata.uid"):
		remedy = "To deploy it: remove metadata.resourceVersion and metadata.uid from the manifest"
	case len(blockers) > 0:
		remedy = "To deploy it: the manifest drops a slot, but another manager's claim keeps a part of the slot; remove the claim with 'cagraft check --fix'"
	case t.Kind == target.APIService && dropsASlot:
		remedy = "To deploy it: " + target.EmptyBundleRemedy
	}

	rejection := flux.ByPolicy
	if ssaerrors.IsImmutableError(err) {
		rejection = flux.AsInvalid
	}
	f := finding(t, target.Slot{}, Blocks, problem, remark{text: fmt.Sprintf("the API server would reject the apply of %s: %v", deployer, err)}, remark{text: remedy})
	r.addBlocking(ctx, t, f, text.List(managersOf(blockers)), rejection)
}

// reportLossyDrop reports a manifest that drops a conversion which stored objects need, and that no policy would refuse.
func (r *run) reportLossyDrop(ctx context.Context, m manifest.Target, live *target.Target) {
	if live == nil || !live.Versions.Converts || m.Versions.Converts {
		return
	}
	whole := target.CRD.New()
	if err := r.Client.Get(ctx, live.Ref().Object(), whole); err != nil {
		r.fail("cannot tell whether the objects of %s need its conversion: %v", live.Ref(), err)
		return
	}
	losses := storage.LostByDeploying(m.Object, whole)
	if len(losses) == 0 {
		return
	}
	remedy := storage.MigrationRemedy(live.Name)
	if m.Versions.Storage != live.Versions.Storage {
		remedy = skippedReleaseRemedy(live)
	}
	f := finding(live, target.Slot{}, Blocks, OldStoredVersion, remark{text: "DATA LOSS: the manifest drops the conversion, and " + storage.DescribeLosses(losses)}, remark{text: remedy})
	f.DataLoss = true
	if m.Versions.AllowsLossyDrop {
		f.State = Warning
	}
	r.report.Findings = append(r.report.Findings, f)
}
