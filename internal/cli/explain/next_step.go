package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// blockedByBundle returns the next step for an APIService whose deployer fails to turn it local or insecure.
func (e *explainer) blockedByBundle(ctx context.Context, d diagnosis.Diagnosis) string {
	origin := d.Target.Origin()
	if d.Kind != target.APIService || d.Value() == "" || flux.Kinds[origin.Kind] == nil {
		return ""
	}
	deployer, err := flux.Get(ctx, e.client, origin)
	if client.IgnoreNotFound(err) != nil {
		e.report.Notes.Add("cannot tell whether an upgrade by %s is blocked: %v", origin, err)
	}
	if err != nil || !slices.Contains(deployer.Blocked(e.kinds), d.Target.Ref()) {
		return ""
	}
	return fmt.Sprintf("%s cannot make this APIService local or insecure while the APIService has a caBundle; %s.", origin, target.EmptyBundleRemedy)
}

// nextStep says what the user should do. complete is set if all CAInjections could be read.
func nextStep(d diagnosis.Diagnosis, complete bool) string {
	in, trusted, verdict := d.Injector, d.Trusted, d.Verdict
	byHand := "Compare the CAs above with the issuer of the certificate that the server presents, which must be for " + d.ServerName() + "."
	if d.Kind.Keyed {
		byHand = "If a client fails, check that the client has reloaded the key since the key last changed."
	}
	switch {
	case slices.Contains(faultsOfTheServer, verdict.Reason):
		step := "Calls fail whatever the caBundle holds. Fix the server, as the verdict says."
		if trusted.Empty() && d.NeedsBundle() {
			d.Verdict = verify.Verdict{Reason: v1alpha1.NoEvidenceReason}
			step += " Then: " + nextStep(d, complete)
		}
		return step
	case d.Denied:
		return fmt.Sprintf("%s selects this slot, but may not write it; %s.", in.Key.Describe(), in.Selector.Tenant.AccessRemedy(d.Target))
	case in == nil && trusted.Empty() && d.NeedsBundle() && complete:
		return fmt.Sprintf("Nothing injects a CA. Add a CAInjection in namespace %s, with the server's CA as its source and 'service: %s' as its target.", d.Service.Namespace, d.Service.Name)
	case in == nil && d.Kind.Keyed && complete:
		return "No CAInjection selects this object. Add its kind and name to spec.targets of a CAInjection that does not use the object as a source."
	case in == nil:
		return byHand
	}

	name, row, lacking := in.Key.Describe(), in.Row(d.Target), d.Lacks()
	needsCA := verdict.Fails() || trusted.Empty()
	incomplete := lacking != "" || trusted.Empty()
	switch {
	case in.Suspended:
		return name + " is suspended, so cagraft neither updates this slot nor probes its server; set spec.suspend to false."
	case in.Invalid != nil:
		return fmt.Sprintf("Correct %s: %v.", name, in.Invalid)
	case in.Sourceless && needsCA:
		return name + " injects nothing, since it has no spec.sources. Add a source, or check the operator that should inject the CA."
	case in.LoadErr != nil:
		return fmt.Sprintf("Fix the sources of %s: %v.", name, in.LoadErr)
	case row.State == v1alpha1.TargetFailed && incomplete:
		return fmt.Sprintf("%s cannot inject this target: %s.", name, row.Message)
	case lacking != "" && in.Key.Kind == state.Annotation && d.ServedBy == "":
		return fmt.Sprintf("The slot lacks %s from the annotation's source, so nothing serves its annotation. Create a CAInjection with 'cagraft migrate', "+
			"or run cagraft with --cert-manager-annotations, or check that cainjector is running.%s", lacking, wayOut(d))
	case lacking != "":
		return fmt.Sprintf("The slot lacks %s from %s. Check that the controller is running, and read its log.", lacking, name)
	case verdict.Fails():
		return "Calls fail, although the slot has the sources' CAs. Fix the serving certificate or the sources, as the verdict says."
	case conditions.IsTrue(in.Object, v1alpha1.ContestedCondition):
		return "Calls may fail now and then: " + conditions.GetMessage(in.Object, v1alpha1.ContestedCondition) + "."
	case conditions.IsFalse(in.Object, meta.ReadyCondition):
		return name + " is not Ready: " + conditions.GetMessage(in.Object, meta.ReadyCondition) + "."
	case verdict.Reason == v1alpha1.NoEvidenceReason && strings.Contains(verdict.Message, verify.Trusted+", but "):
		return "The caBundle is right. If calls fail, look at the server and its Service, as the verdict says."
	case verdict.Reason == v1alpha1.NoEvidenceReason:
		return byHand
	case verdict.Reason == v1alpha1.CertificateTrustedReason:
		return "The controller cannot reach the server. If calls fail, check that the server is running, listens on the port above, and has loaded the certificate in the sources."
	case strings.Contains(verdict.Message, verify.ComingFailure):
		return "Fix the certificate in the sources before the server loads it, as the verdict says."
	}
	step := "No problem was found. The servers that answered a handshake from cagraft's pod are trusted"
	if !d.Since.IsZero() {
		step += ", at each probe since " + d.Since.UTC().Format(time.RFC3339)
	}
	step += ". This does not prove that the API server can reach the servers: if calls time out, look at the firewalls and NetworkPolicies between the control plane and the servers' port."
	if slices.ContainsFunc(d.Claims, func(c ownership.Claim) bool { return c.Blocks }) {
		step += " Run 'cagraft check' before an upgrade removes this slot."
	}
	return step
}

// faultsOfTheServer are the reasons that no bundle can fix.
var faultsOfTheServer = []string{v1alpha1.NoServerReason, v1alpha1.HandshakeFailedReason, v1alpha1.EndpointRefusesReason, v1alpha1.UnavailableReason}

// wayOut says how to turn the guard off for a slot that cagraft no longer updates.
func wayOut(d diagnosis.Diagnosis) string {
	if !d.Guarded() {
		return ""
	}
	return fmt.Sprintf(" Until then, the guard discards any caBundle that cainjector or anyone else writes, because the slot has the mark of %s. To remove the mark, run '%s'.",
		d.Mark.InjectedBy, d.Target.UnannotateCommand(v1alpha1.InjectedByAnnotation))
}
