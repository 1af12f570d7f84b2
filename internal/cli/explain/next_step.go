package explain

import (
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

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
	if err != nil || !slices.Contains(deployer.Blocked(e.kinds), l.target.Ref()) {
		return ""
	}
	return fmt.Sprintf("%s cannot turn it local or insecure while it has a caBundle; %s.", origin, target.EmptyBundleRemedy)
}

func (e *explainer) nextStep(l located, trusted bundle.Bundle, in *injector, denied bool, verdict verify.Verdict) string {
	byHand := "Compare the CAs above with the issuer of the certificate that the server presents, which must be for " + l.ServerName() + "."
	if l.Kind.Keyed {
		byHand = "If a client fails, see that it has read the key again since that last changed."
	}
	switch {
	case verdict.Reason == v1alpha1.NoServerReason, verdict.Reason == v1alpha1.HandshakeFailedReason:
		step := "Calls fail whatever the caBundle holds. Mend the server, as the verdict says."
		if trusted.Empty() && l.NeedsBundle() {
			step += " Then: " + e.nextStep(l, trusted, in, denied, verify.Verdict{Reason: v1alpha1.NoEvidenceReason})
		}
		return step
	case denied:
		return fmt.Sprintf("%s asks for it, but may not write it; %s.", in.Key.Describe(), in.Selector.Tenant.AccessRemedy(l.target))
	case in == nil && trusted.Empty() && l.NeedsBundle() && e.complete:
		return fmt.Sprintf("Nothing injects a CA. Add a CAInjection in namespace %s, with the server's CA as its source and 'service: %s' as its target.", l.Service.Namespace, l.Service.Name)
	case in == nil && l.Kind.Keyed && e.complete:
		return "No CAInjection selects it. Add an entry with its kind and name to one that does not read it as a source."
	case in == nil:
		return byHand
	}

	name, row, lacking := in.Key.Describe(), in.Row(l.target), in.lacks(l, trusted)
	switch {
	case in.Suspended:
		return name + " is suspended, so the slot is neither kept nor probed; set spec.suspend to false."
	case in.Invalid != nil:
		return fmt.Sprintf("Correct %s: %v.", name, in.Invalid)
	case in.Sourceless && (verdict.Fails() || trusted.Empty()):
		return name + " injects nothing, since it has no spec.sources. Add them, or see to the operator that is to inject the CA."
	case in.loadErr != nil:
		return fmt.Sprintf("Mend the sources of %s: %v.", name, in.loadErr)
	case row.State == v1alpha1.TargetFailed && (lacking != "" || trusted.Empty()):
		return fmt.Sprintf("%s cannot inject it: %s.", name, row.Message)
	case lacking != "" && in.Key.Kind == state.Annotation:
		return fmt.Sprintf("It lacks %s of its source. See that cainjector runs, or cagraft with --cert-manager-annotations.", lacking)
	case lacking != "":
		return fmt.Sprintf("It lacks %s of %s. See that the controller runs, and read its log.", lacking, name)
	case verdict.Fails():
		return "Calls fail, although it holds the CAs of its sources. Mend the serving certificate or the sources, as the verdict says."
	case conditions.IsTrue(in.Object, v1alpha1.ContestedCondition):
		return "Calls may fail now and then: " + conditions.GetMessage(in.Object, v1alpha1.ContestedCondition) + "."
	case conditions.IsFalse(in.Object, meta.ReadyCondition):
		return name + " is not Ready: " + conditions.GetMessage(in.Object, meta.ReadyCondition) + "."
	case verdict.Reason == v1alpha1.NoEvidenceReason:
		return byHand
	case verdict.Reason == v1alpha1.CertificateTrustedReason:
		return "The controller cannot reach the server. If calls fail, see that it runs and listens on that port, and has loaded that certificate."
	case slices.ContainsFunc(l.Claims, func(c ownership.Claim) bool { return c.Blocks }):
		return "Calls pass. Run 'cagraft check' before an upgrade removes this slot."
	}
	return "None: calls passed at the last probe."
}
