// Package storedversions finds out what the old stored versions of a CRD put at risk,
// and records on the CRD what the policy conversion-check needs to know.
package storedversions

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/target"
)

// Reconciler owns the findings on stored versions, and the annotation cagraft.dev/conversion.
type Reconciler struct {
	State    *state.State
	Client   client.Reader
	Manager  *ssa.Manager
	Recorder *kube.Recorder
	// MigratedGroups are covered whether or not an injection selects their CRDs.
	MigratedGroups []string

	queue   queue.Queue[target.Ref]
	tracked state.Map[target.Ref, tracked]
}

// tracked is what the reconciler remembers of a CRD that it covers.
type tracked struct {
	uid types.UID
	// record and service are remembered because the deploy that drops the conversion may also replace the CRD's annotations.
	record   storage.Record
	service  types.NamespacedName
	readings flux.Readings
}

// Reconcile assesses one CRD.
func (r *Reconciler) Reconcile(ctx context.Context, ref target.Ref) (reconcile.Result, error) {
	crd, winners := r.State.Target(ref)
	known := r.tracked.Delete(ref)
	if crd == nil || crd.UID != known.uid {
		known = tracked{}
	}
	if crd == nil {
		r.State.OldVersions.Delete(ref)
		return reconcile.Result{}, nil
	}

	risks := &flux.Risks{Client: r.Client, Earlier: known.readings}
	recorded := known.uid != "" || crd.Versions.Record.String() != ""
	protects := recorded || len(winners) > 0 || r.migrates(crd)
	var err error
	if protects {
		if len(crd.Slots) > 0 {
			known.service = crd.Slots[0].Service
		}
		known.service = cmp.Or(known.service, crd.Versions.Record.Service)
		known.record = record(crd.Versions, known, func() flux.Level { return risks.Of(ctx, crd, flux.ByPolicy).Level })
		err = r.Manager.Record(ctx, crd, known.record)
	}
	r.publish(ctx, risks, crd, protects)

	if protects {
		known.uid, known.readings = crd.UID, risks.Readings
		r.tracked.Set(ref, known)
	}
	switch {
	case err != nil:
		r.warn(ctx, crd, "A commit that drops the conversion webhook would not be refused, because the annotation "+v1alpha1.ConversionAnnotation+" cannot be written: "+err.Error())
		return reconcile.Result{}, err
	case len(risks.Readings) > 0:
		return reconcile.Result{RequeueAfter: flux.RiskInterval}, nil
	}
	return reconcile.Result{}, nil
}

// record returns the annotation that a CRD is to have. riskOfRefusal says what the deployer does
// when the policy refuses its commit. It reads from the API server, so it is called only if needed.
func record(versions storage.Versions, known tracked, riskOfRefusal func() flux.Level) storage.Record {
	next := storage.Record{Service: known.service, Losses: versions.Losses}
	if !versions.Converts && versions.Record.String() == "" {
		next.Losses = stillStored(known.record.Losses, versions)
	}
	switch {
	case len(versions.Old) == 0 && len(next.Losses) == 0:
		return storage.Record{}
	case !versions.Converts || len(next.Losses) == 0:
		return next
	}

	switch riskOfRefusal() {
	case flux.DataLoss:
		next.NeverRefuse = true
	case flux.UnknownRisk:
		// Keep the earlier answer. If there is none, do not refuse: losing some fields is better than a deployer that deletes the CRD.
		next.NeverRefuse = versions.Record.NeverRefuse || len(versions.Record.Losses) == 0
	}
	return next
}

func stillStored(losses []storage.Loss, versions storage.Versions) []storage.Loss {
	return slices.DeleteFunc(slices.Clone(losses), func(loss storage.Loss) bool {
		return !slices.Contains(versions.Old, loss.From) || loss.To != versions.Storage
	})
}

// publish stores the finding for a CRD. It also reports data loss in an event on the CRD, since the same commit may
// have removed the CAInjection.
func (r *Reconciler) publish(ctx context.Context, risks *flux.Risks, crd *target.Target, protects bool) {
	ref := crd.Ref()
	earlier := r.State.OldVersions.Get(ref)
	if !r.needsFinding(crd, protects) {
		if earlier != nil {
			r.State.OldVersions.Delete(ref)
		}
		return
	}
	finding := conversion.Assess(ctx, risks, crd, r.migrates(crd))
	if earlier != nil && reflect.DeepEqual(*earlier, finding) {
		return
	}
	r.State.OldVersions.Set(ref, &finding)
	if finding.Level == flux.DataLoss {
		r.warn(ctx, crd, finding.Describe(ref))
	}
}

// needsFinding reports whether a CRD has an old stored version, and is either protected or of concern to an injection.
func (r *Reconciler) needsFinding(crd *target.Target, protects bool) bool {
	if len(crd.Versions.Old) == 0 {
		return false
	}
	return protects || len(r.State.Concerned(crd.Ref())) > 0
}

func (r *Reconciler) migrates(crd *target.Target) bool {
	return slices.Contains(r.MigratedGroups, storage.GroupOf(crd.Name))
}

func (r *Reconciler) warn(ctx context.Context, crd *target.Target, message string) {
	r.Recorder.Record(ctx, target.CRD.GVK(), crd, kube.Event{Type: corev1.EventTypeWarning, Reason: v1alpha1.OldStoredVersionReason, Message: message})
}
