package explain

import (
	"cmp"
	"context"
	"slices"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
	"cagraft.dev/cagraft/internal/verify"
)

type explainer struct {
	client    client.Client
	cluster   diagnosis.Cluster
	claims    *guard.Claims
	kinds     target.Kinds
	namespace string
	report    Report
}

// Explain reads the cluster, and dials nothing else. namespace is that of a CAInjection given without one.
func Explain(ctx context.Context, c client.Client, kinds target.Kinds, namespace, subject string) (*Report, error) {
	e := &explainer{client: c, claims: &guard.Claims{Client: c, Clock: clock.RealClock{}}, kinds: kinds, namespace: namespace, report: Report{Slots: []Slot{}}}
	e.cluster = diagnosis.Cluster{Client: c, Note: e.report.Notes.Add, ReadsSources: true}
	slots, err := e.find(ctx, subject)
	if err != nil {
		return &e.report, err
	}
	namespaces := []string{namespace}
	for _, l := range slots {
		namespaces = append(namespaces, l.Service.Namespace, l.target.Namespace)
	}
	if err := e.cluster.Read(ctx, namespaces...); err != nil {
		e.report.Notes.Add("not all CAInjections could be read: %v", err)
	}
	for _, l := range slots {
		l.Claims = e.excuse(ctx, l)
		e.report.Slots = append(e.report.Slots, e.explain(ctx, e.cluster.Diagnose(ctx, l.target, l.Slot)))
	}
	slices.SortStableFunc(e.report.Slots, func(a, b Slot) int { return verify.Compare(a.Verified.Reason, b.Verified.Reason) })
	return &e.report, nil
}

func (e *explainer) explain(ctx context.Context, d diagnosis.Diagnosis) Slot {
	s := Slot{
		Kind: d.Kind.Name, Name: d.Target.Name, Webhook: d.Name, Calls: d.HostPort(), Trusts: []CA{}, Claims: []Claim{},
		DeployedBy: d.Target.Origin().String(), Deployer: cmp.Or(d.Deployer().Manager, text.List(d.Candidates())), ServedBy: d.ServedBy,
		Guarded: guarded(d), Verified: Verified{verify.Status(d.Verdict.Reason), d.Verdict.Reason, d.Verdict.Message},
	}
	for _, c := range d.Trusted.Certificates() {
		s.Trusts = append(s.Trusts, CA{c.Subject, c.Fingerprint, metav1.NewTime(c.NotAfter)})
	}
	for _, c := range d.Claims {
		if c.Bundle || !c.Deployer {
			s.Claims = append(s.Claims, Claim{c.Manager, string(c.Operation), c.Bundle, c.Blocks})
		}
	}
	if d.Kind.Keyed {
		s.Namespace, s.Key, s.Webhook, s.Calls = d.Target.Namespace, d.Name, "", ""
	}
	s.NextStep = cmp.Or(e.blockedByBundle(ctx, d), nextStep(d, e.cluster.Complete))
	if d.Absence != "" {
		e.report.Controller, s.NextStep = d.Absence, "Get cagraft running, as the warning above says. Then: "+s.NextStep+wayOut(d)
	}
	return s
}

func guarded(d diagnosis.Diagnosis) metav1.ConditionStatus {
	switch {
	case !d.Guarded():
		return metav1.ConditionFalse
	case d.ServedBy == "" || d.Absence != "":
		return metav1.ConditionUnknown
	}
	condition := conditions.Get(d.Injector.Object, v1alpha1.GuardedCondition)
	if condition == nil || condition.Reason == v1alpha1.NotMarkedReason {
		return metav1.ConditionUnknown
	}
	return condition.Status
}

// excuse returns the claims on a slot. No claim blocks if a dry run shows that the admission policy
// drops the slot anyway.
func (e *explainer) excuse(ctx context.Context, l located) []ownership.Claim {
	if !slices.ContainsFunc(l.Claims, func(c ownership.Claim) bool { return c.Blocks }) {
		return l.Claims
	}
	harmless, err := e.claims.Harmless(ctx, l.target, l.Slot)
	if err != nil {
		e.report.Notes.Add("cannot tell whether an admission policy makes the claims on %s harmless, since a dry run failed: %v", l.target.Ref(), err)
	}
	claims := slices.Clone(l.Claims)
	for i := range claims {
		claims[i].Blocks = claims[i].Blocks && !harmless
	}
	return claims
}
