package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// findPolicy reports whether the admission policy may be installed, and tells a
// cluster that could have it and does not.
func (r *run) findPolicy(ctx context.Context) bool {
	for _, kind := range kube.AdmissionPolicies {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := r.Client.List(ctx, list); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return true // a dry run can still tell
		}
		// An installation may give the names another prefix, or a suffix.
		installed := slices.ContainsFunc(list.Items, func(policy metav1.PartialObjectMetadata) bool { return strings.Contains(policy.Name, "-orphaned-") })
		if !installed {
			component := "admission-policy"
			if kind.Version != "v1" {
				component += "-" + kind.Version
			}
			r.note("this cluster can run cagraft's admission policy, under which no claim on a caBundle blocks an upgrade; "+
				"install it with 'kubectl apply -k config/components/%s'", component)
		}
		return installed
	}
	return false
}

// excuse takes the slots off the list that the API server would drop in spite
// of their claims. A policy that is there may not work, so a dry run decides.
func (r *run) excuse(ctx context.Context) {
	harmless := 0
	var firstErr error
	for i, t := range r.blocked {
		r.Progress(fmt.Sprintf("Trying the admission policy on target %d of %d", i+1, len(r.blocked)))
		for _, b := range r.blockers(t) {
			key := slotKey{t.Ref(), b.slot.Name}
			if _, tried := r.harmless[key]; !tried && !apierrors.IsForbidden(firstErr) {
				var err error
				r.harmless[key], err = r.Manager.DropsOrphan(ctx, t, b.slot)
				if firstErr == nil {
					firstErr = err
				}
			}
			if r.harmless[key] {
				harmless++
			}
		}
	}
	r.blocked = slices.DeleteFunc(r.blocked, func(t *target.Target) bool { return len(r.blockers(t)) == 0 })
	if harmless > 0 {
		r.note("the admission policy makes %s harmless, which would block an upgrade without it", text.Count(harmless, "claim"))
	}
	if firstErr != nil {
		r.note("cannot tell whether an admission policy makes the claims harmless, since a dry run failed: %v", firstErr)
	}
}

type slotKey struct {
	target target.Ref
	slot   string
}
