package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
	"cagraft.dev/cagraft/internal/verify"
)

type explainer struct {
	client    client.Client
	namespace string
	injectors map[injection.Key]*injector
	// complete is set if all CAInjections could be read.
	complete bool
	report   Report
}

// Explain reads the cluster, and dials nothing else. namespace is that of a CAInjection given without one.
func Explain(ctx context.Context, c client.Client, namespace, subject string) (*Report, error) {
	e := &explainer{client: c, namespace: namespace, injectors: map[injection.Key]*injector{}, report: Report{Slots: []Slot{}}}
	slots, err := e.find(ctx, subject)
	if err != nil {
		return &e.report, err
	}
	add := func(obj *v1alpha1.CAInjection) { e.add(obj) }
	err = injection.Each(ctx, c, "", add)
	if e.complete = err == nil; !e.complete {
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
			_ = injection.Each(ctx, c, own, add) // the note above covers it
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
		s.ServedBy, verdict = in.plain.Key.InjectedBy(), in.verdict(l, trusted)
		if guarded := conditions.Get(in.obj, v1alpha1.GuardedCondition); guarded != nil && len(l.Marks) > 0 && guarded.Reason != v1alpha1.NotMarkedReason {
			s.Guarded = guarded.Status
		}
	}
	s.Verified = Verified{verify.Status(verdict.Reason), verdict.Reason, verdict.Message}
	s.NextStep = cmp.Or(e.blockedByBundle(ctx, l), e.nextStep(l, trusted, in, denied, verdict))
	return s
}

// blockedByBundle returns the next step for an APIService whose deployer fails to turn it local or insecure.
func (e *explainer) blockedByBundle(ctx context.Context, l located) string {
	origin := l.target.Origin()
	if l.Kind != target.APIService || l.Value() == "" || flux.Kinds[origin.Kind] == nil {
		return ""
	}
	deployer, err := flux.Get(ctx, e.client, origin)
	if client.IgnoreNotFound(err) != nil {
		e.note("cannot tell whether an upgrade by %s is blocked: %v", origin, err)
	}
	if err != nil || !slices.Contains(deployer.Blocked(), l.target.Ref()) {
		return ""
	}
	return fmt.Sprintf("%s cannot turn it local or insecure while it has a caBundle; %s.", origin, target.EmptyBundleRemedy)
}

// lacks returns a CA that the slot is to hold and does not, by the sources or else by the status.
func (in *injector) lacks(trusted bundle.Bundle) string {
	for _, c := range in.loaded.Bundle.Certificates() {
		if !trusted.Has(c.Fingerprint) {
			return c.Subject
		}
	}
	if stored := in.obj.Status.Bundle; stored != nil && in.loaded.Bundle.Empty() {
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
	if servers := in.obj.Status.Servers; in.obj.Status.ObservedGeneration == in.obj.Generation && in.lacks(trusted) == "" {
		if i := slices.IndexFunc(servers, func(s v1alpha1.ServerStatus) bool { return s.Address == l.HostPort() }); i >= 0 {
			server, own := servers[i], verify.Verdict{Reason: in.row(l.target).Verified, Message: "calls to that server fail only for another target"}
			switch stored := (verify.Verdict{Reason: server.Reason, Message: server.Message}); {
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

func (e *explainer) nextStep(l located, trusted bundle.Bundle, in *injector, denied bool, verdict verify.Verdict) string {
	byHand := "Compare the CAs above with the issuer of the certificate that the server presents, which must be for " + l.ServerName() + "."
	switch {
	case denied:
		return fmt.Sprintf("%s asks for it, but may not write it; %s.", in.plain.Key.Describe(), in.plain.Selector.Tenant.AccessRemedy(l.target))
	case in == nil && trusted.Empty() && l.Service.Name != "" && e.complete:
		return fmt.Sprintf("Nothing injects a CA. Add a CAInjection in namespace %s, with the server's CA as its source and 'service: %s' as its target.", l.Service.Namespace, l.Service.Name)
	case in == nil:
		return byHand
	}

	name, row, lacking := in.plain.Key.Describe(), in.row(l.target), in.lacks(trusted)
	switch {
	case in.plain.Suspended && (lacking != "" || trusted.Empty()):
		return name + " is suspended; set spec.suspend to false."
	case in.plain.Invalid != nil:
		return fmt.Sprintf("Correct %s: %v.", name, in.plain.Invalid)
	case in.plain.Sourceless && (verdict.Fails() || trusted.Empty()):
		return name + " injects nothing, since it has no spec.sources. Add them, or see to the operator that is to inject the CA."
	case in.loadErr != nil:
		return fmt.Sprintf("Mend the sources of %s: %v.", name, in.loadErr)
	case row.State == v1alpha1.TargetFailed && (lacking != "" || trusted.Empty()):
		return fmt.Sprintf("%s cannot inject it: %s.", name, row.Message)
	case lacking != "" && in.plain.Key.Kind == injection.Annotation:
		return fmt.Sprintf("It lacks the CA %q of its source. See that cainjector runs, or cagraft with --cert-manager-annotations.", lacking)
	case lacking != "":
		return fmt.Sprintf("It lacks the CA %q of %s. See that the controller runs, and read its log.", lacking, name)
	case verdict.Fails():
		return "Calls fail, although it holds the CAs of its sources. Mend the serving certificate or the sources, as the verdict says."
	case conditions.IsTrue(in.obj, v1alpha1.ContestedCondition):
		return "Calls may fail now and then: " + conditions.GetMessage(in.obj, v1alpha1.ContestedCondition) + "."
	case conditions.IsFalse(in.obj, meta.ReadyCondition):
		return name + " is not Ready: " + conditions.GetMessage(in.obj, meta.ReadyCondition) + "."
	case verdict.Reason == v1alpha1.NoEvidenceReason:
		return byHand
	case verdict.Reason == v1alpha1.CertificateTrustedReason:
		return "If calls fail, restart the server, which may not have loaded that certificate."
	case slices.ContainsFunc(l.Claims, func(c target.Claim) bool { return c.Blocks }):
		return "Calls pass. Run 'cagraft check' before an upgrade removes this slot."
	}
	return "None: calls passed at the last probe."
}
