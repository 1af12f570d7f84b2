package check

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/target"
)

// deletedByArgoCD is what follows from a placeholder in a CRD that is ForcedByArgoCD.
var deletedByArgoCD = remark{text: "DATA LOSS: the manifest has a placeholder caBundle, which the API server refuses to write over an injected bundle, " +
	"and because of Force=true, Argo CD then deletes the CRD with all its objects; remove caBundle or Force=true from the manifest, or install the guard"}

// refusedOverABundle reports whether the API server, from 1.31 on, refuses a value in place of a CRD's valid bundle.
func refusedOverABundle(value string) bool { return value != "" && !bundle.Usable(value) }

// argoCDFindings reports a CRD that the next sync would delete.
func (r *run) argoCDFindings(ctx context.Context, t *target.Target) []Finding {
	if t.Kind != target.CRD || !t.ForcedByArgoCD() || len(t.Slots) == 0 || !bundle.Usable(t.Slots[0].Value()) {
		return nil
	}
	slot := t.Slots[0]
	if !slot.OverridesPlaceholder() && !refusedOverABundle(r.lastAppliedBundle(ctx, t)) {
		return nil
	}
	if slot.Guarded() {
		if kept, _ := guard.Keeps(ctx, r.Client, t, slot); kept { // in doubt it is not
			return nil
		}
	}
	f := finding(t, slot, Blocks, Placeholder, deletedByArgoCD)
	f.DataLoss = true
	return []Finding{f}
}

// lastAppliedBundle returns the caBundle of the manifest that a client-side apply has left in an annotation, as Argo CD's does.
func (r *run) lastAppliedBundle(ctx context.Context, t *target.Target) string {
	live, manifest := t.Kind.New(), t.Kind.New()
	if err := r.Client.Get(ctx, t.Ref().Object(), live); err != nil {
		r.note("cannot tell whether the manifest of %s has a placeholder: %v", t.Ref(), err)
		return ""
	}
	if manifest.UnmarshalJSON([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])) != nil {
		return ""
	}
	applied, _ := t.Kind.From(manifest) // one that cannot be read has no value
	return valueOf(applied, t.Slots[0])
}
