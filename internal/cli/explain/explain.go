package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/cli/installation"
	"cagraft.dev/cagraft/internal/endpoints"
	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
	"cagraft.dev/cagraft/internal/verify"
)

type explainer struct {
	client    client.Client
	claims    *guard.Claims
	kinds     target.Kinds
	namespace string
	injectors map[state.Key]*injector
	// complete is set if all CAInjections could be read.
	complete      bool
	installations installation.All
	// found has what stands behind each address that could be looked up.
	found  map[target.Address]endpoints.Found
	report Report
}

// Explain reads the cluster, and dials nothing else. namespace is that of a CAInjection given without one.
func Explain(ctx context.Context, c client.Client, kinds target.Kinds, namespace, subject string) (*Report, error) {
	e := &explainer{
		client: c, claims: &guard.Claims{Client: c, Clock: clock.RealClock{}}, kinds: kinds, namespace: namespace,
		injectors: map[state.Key]*injector{}, found: map[target.Address]endpoints.Found{}, report: Report{Slots: []Slot{}},
	}
	slots, err := e.find(ctx, subject)
	if err != nil {
		return &e.report, err
	}
	e.installations = installation.Read(ctx, c)
	add := func(obj *v1alpha1.CAInjection) { e.add(obj) }
	err = kube.EachCAInjection(ctx, c, "", add)
	e.complete = err == nil
	if !e.complete {
		e.note("not all CAInjections could be read: %v", err)
	}
	namespaces := sets.New(namespace)
	for _, l := range slots {
		e.addAnnotation(l.target)
		namespaces.Insert(l.Service.Namespace, l.target.Namespace)
	}
	// A team may read those of its own namespace.
	if apierrors.IsForbidden(err) {
		for own := range namespaces.Delete("") {
			_ = kube.EachCAInjection(ctx, c, own, add) // the note above covers it
		}
	}
	for _, l := range slots {
		e.report.Slots = append(e.report.Slots, e.explain(ctx, l))
	}
	slices.SortStableFunc(e.report.Slots, func(a, b Slot) int { return verify.Compare(a.Verified.Reason, b.Verified.Reason) })
	return &e.report, nil
}

func (e *explainer) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(e.report.Notes, note) {
		e.report.Notes = append(e.report.Notes, note)
	}
}

func (e *explainer) explain(ctx context.Context, l located) Slot {
	s := Slot{
		Kind: l.Kind.Name, Name: l.target.Name, Webhook: l.Name, Calls: l.HostPort(), Trusts: []CA{}, Claims: []Claim{},
		DeployedBy: l.target.Origin().String(), Deployer: cmp.Or(l.Deployer().Manager, text.List(l.Candidates())), Guarded: metav1.ConditionFalse,
	}
	trusted, _ := bundle.Trusted(l.Value())
	for _, c := range trusted.Certificates() {
		s.Trusts = append(s.Trusts, CA{c.Subject, c.Fingerprint, metav1.NewTime(c.NotAfter)})
	}
	l.Claims = e.excuse(ctx, l)
	for _, c := range l.Claims {
		if c.Bundle || !c.Deployer {
			s.Claims = append(s.Claims, Claim{c.Manager, string(c.Operation), c.Bundle, c.Blocks})
		}
	}

	in, denied := e.injectorOf(l)
	verdict := verify.Verdict{Reason: v1alpha1.NoEvidenceReason, Message: "no CAInjection probes it"}
	if l.Slot.Guarded() {
		s.ServedBy, s.Guarded = l.Mark.InjectedBy, metav1.ConditionUnknown
	}
	var absence string
	if in != nil && !denied {
		e.load(ctx, in)
		absence = e.controllerAbsence(in, l)
		s.ServedBy, verdict = in.Key.InjectedBy(), in.verdict(l, trusted, absence == "")
		guarded := conditions.Get(in.Object, v1alpha1.GuardedCondition)
		if guarded != nil && absence == "" && l.Slot.Guarded() && guarded.Reason != v1alpha1.NotMarkedReason {
			s.Guarded = guarded.Status
		}
	}
	verdict = e.withEndpoints(ctx, l, verdict)
	if l.Kind.Keyed {
		s.Namespace, s.Key, s.Webhook, s.Calls = l.target.Namespace, l.Name, "", ""
		verdict = verify.Verdict{Reason: v1alpha1.NoEvidenceReason, Message: "cagraft cannot see the clients that read it"}
	}
	s.Verified = Verified{verify.Status(verdict.Reason), verdict.Reason, verdict.Message}
	s.NextStep = cmp.Or(e.blockedByBundle(ctx, l), e.nextStep(l, trusted, in, denied, verdict))
	if absence != "" {
		e.report.Controller, s.NextStep = absence, "Get cagraft running, as the first line says. Then: "+s.NextStep
	}
	return s
}

// excuse returns the claims on a slot, of which none blocks if the admission policy is seen to drop them.
func (e *explainer) excuse(ctx context.Context, l located) []ownership.Claim {
	if !slices.ContainsFunc(l.Claims, func(c ownership.Claim) bool { return c.Blocks }) {
		return l.Claims
	}
	harmless, err := e.claims.Harmless(ctx, l.target, l.Slot)
	if err != nil {
		e.note("cannot tell whether an admission policy makes the claims on %s harmless, since a dry run failed: %v", l.target.Ref(), err)
	}
	claims := slices.Clone(l.Claims)
	for i := range claims {
		claims[i].Blocks = claims[i].Blocks && !harmless
	}
	return claims
}
