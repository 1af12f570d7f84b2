package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// findPolicies returns the zero value without a cluster, or if they cannot be read.
func (r *run) findPolicies(ctx context.Context) guard.Policies {
	if r.Client == nil {
		return guard.Policies{}
	}
	policies, err := r.claims.Policies(ctx)
	if err != nil {
		return guard.Policies{}
	}
	return policies
}

// checkPolicies tells a cluster that could have the admission policy and does not, and one whose guard has lost its CRD.
func (r *run) checkPolicies(ctx context.Context) {
	policies := r.findPolicies(ctx)
	if policies.Served != nil && !policies.DropOrphans {
		r.note("this cluster can run cagraft's admission policy, under which no claim on a caBundle blocks an upgrade; "+
			"install it with 'kubectl apply -k config/components/%s'", strings.TrimSuffix("admission-policy-"+policies.Served.Version, "-v1"))
	}
	if !policies.Guard {
		return
	}
	if _, err := target.Get(ctx, r.Client, guard.TableCRD); apierrors.IsNotFound(err) {
		r.report.Findings = append(r.report.Findings, general(PolicyWithoutCRD, "the guard is installed without the CRD "+guard.TableCRD.Name+
			", which can delay each write of a target by a second; apply config/crd, or delete the guard's policies and their bindings"))
	}
}

// excuse takes the slots off the list that the API server would drop in spite
// of their claims. A policy that is there may not work, so a dry run decides.
func (r *run) excuse(ctx context.Context) {
	harmless := 0
	var firstErr error
	for i, t := range r.blocked {
		r.Progress(fmt.Sprintf("Trying the admission policy on target %d of %d", i+1, len(r.blocked)))
		before := r.blockers(t)
		oneForEachSlot := slices.CompactFunc(slices.Clone(before), func(a, b blocker) bool { return a.slot.Name == b.slot.Name })
		for _, b := range oneForEachSlot {
			if apierrors.IsForbidden(firstErr) {
				break
			}
			_, err := r.claims.Harmless(ctx, t, b.slot) // blockers looks the answer up
			firstErr = cmp.Or(firstErr, err)
		}
		harmless += len(before) - len(r.blockers(t))
	}
	r.blocked = slices.DeleteFunc(r.blocked, func(t *target.Target) bool { return len(r.blockers(t)) == 0 })
	if harmless > 0 {
		r.note("the admission policy makes %s harmless; without it, an upgrade would be blocked", text.Count(harmless, "claim"))
	}
	if firstErr != nil {
		r.note("cannot tell whether an admission policy makes the claims harmless, since a dry run failed: %v", firstErr)
	}
}
