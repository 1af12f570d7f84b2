package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
	"cagraft.dev/cagraft/internal/verify"
)

type explainer struct {
	client    client.Client
	kinds     target.Kinds
	namespace string
	injectors map[state.Key]*injector
	// complete is set if all CAInjections could be read.
	complete bool
	report   Report
}

// Explain reads the cluster, and dials nothing else. namespace is that of a CAInjection given without one.
func Explain(ctx context.Context, c client.Client, kinds target.Kinds, namespace, subject string) (*Report, error) {
	e := &explainer{client: c, kinds: kinds, namespace: namespace, injectors: map[state.Key]*injector{}, report: Report{Slots: []Slot{}}}
	slots, err := e.find(ctx, subject)
	if err != nil {
		return &e.report, err
	}
	add := func(obj *v1alpha1.CAInjection) { e.add(obj) }
	err = kube.EachCAInjection(ctx, c, "", add)
	e.complete = err == nil
	if !e.complete {
		e.note("not all CAInjections could be read: %v", err)
	}
	namespaces := sets.New(namespace)
	for _, l := range slots {
		e.addAnnotation(l.target)
		namespaces.Insert(l.Service.Namespace)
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
	e.report.Notes = append(e.report.Notes, fmt.Sprintf(format, args...))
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
	for _, c := range l.Claims {
		if c.Bundle || !c.Deployer {
			s.Claims = append(s.Claims, Claim{c.Manager, string(c.Operation), c.Bundle, c.Blocks})
		}
	}

	in, denied := e.injectorOf(l)
	verdict := verify.Verdict{Reason: v1alpha1.NoEvidenceReason, Message: "no CAInjection probes it"}
	if len(l.Marks) > 0 {
		s.ServedBy, s.Guarded = l.Marks[0].InjectedBy(), metav1.ConditionUnknown
	}
	if in != nil && !denied {
		e.load(ctx, in)
		s.ServedBy, verdict = in.Key.InjectedBy(), in.verdict(l, trusted)
		if guarded := conditions.Get(in.Object, v1alpha1.GuardedCondition); guarded != nil && len(l.Marks) > 0 && guarded.Reason != v1alpha1.NotMarkedReason {
			s.Guarded = guarded.Status
		}
	}
	s.Verified = Verified{verify.Status(verdict.Reason), verdict.Reason, verdict.Message}
	s.NextStep = cmp.Or(e.blockedByBundle(ctx, l), e.nextStep(l, trusted, in, denied, verdict))
	return s
}

// lacks returns a CA that the slot is to hold and does not, by the sources or else by the status.
func (in *injector) lacks(trusted bundle.Bundle) string {
	for _, c := range in.loaded.Bundle.Certificates() {
		if !trusted.Has(c.Fingerprint) {
			return c.Subject
		}
	}
	if stored := in.Object.Status.Bundle; stored != nil && in.loaded.Bundle.Empty() {
		for _, c := range stored.Certificates {
			if c.RetiredAt == nil && !trusted.Has(c.Fingerprint) {
				return c.Subject
			}
		}
	}
	return ""
}

// verdict takes the controller's, unless the slot shows that it is out of date.
func (in *injector) verdict(l located, trusted bundle.Bundle) verify.Verdict {
	silence := "no status has a current verdict"
	if servers := in.Object.Status.Servers; in.Object.Status.ObservedGeneration == in.Object.Generation && in.lacks(trusted) == "" {
		if i := slices.IndexFunc(servers, func(s v1alpha1.ServerStatus) bool { return s.Address == l.HostPort() }); i >= 0 {
			server, own := servers[i], verify.Verdict{Reason: in.Row(l.target).Verified, Message: "calls to that server fail only for another target"}
			stored := verify.Verdict{Reason: server.Reason, Message: server.Message}
			switch {
			case stored.Fails() && own.Reason != "" && !own.Fails():
				return own
			case stored.Fails(), server.NotAfter.IsZero(), time.Now().Before(server.NotAfter.Time):
				return stored
			}
			silence = "the certificate that the controller last saw has expired since"
		}
	}
	// Other slots are unknown here, so a certificate for another name raises no alarm.
	judge := verify.Judge{Stored: in.loaded.Serving, Names: 2, Now: time.Now()}
	return judge.Verdict(l.Slot, &verify.Servers{Silence: silence})
}
