package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestATenantReachesOnlyItsOwnSlots(t *testing.T) {
	t.Parallel()
	forEachKind(t, func(victim *kit.Scenario, kind *target.Kind) {
		tenant := suite.New(victim.T)
		victim.Deploy(victim.Target(kind))
		tenant.Deploy(tenant.Source(tenant.CA.PEM()), tenant.Injection("targets: [{name: "+victim.Ref(kind).Name+"}]"))
		controller := tenant.Run()

		tenant.AwaitFailure(v1alpha1.AccessDeniedReason, victim.Ref(kind).String(), "cagraft.dev/allowed-namespaces="+tenant.Namespace)

		tenant.T.Log("wildcards, selectors and a Service of the same name pass over it in silence")
		tenant.Deploy(tenant.Injection("targets:",
			"  - name: '"+victim.Ref(kind).Name+"*'",
			"  - labelSelector: {matchLabels: {app: "+victim.Name+"}}",
			"  - service: widget-webhook"))
		tenant.Expect(tenant.AwaitFailure(v1alpha1.TargetNotFoundReason).Status.Targets).To(BeEmpty())

		victim.Annotate(kind, v1alpha1.AllowedNamespacesAnnotation, tenant.Namespace+"x,x"+tenant.Namespace)
		tenant.RequestReconcile()
		tenant.Expect(controller.TargetWrites()).To(BeEmpty())

		tenant.T.Log("the target's annotation lets it in")
		victim.Annotate(kind, v1alpha1.AllowedNamespacesAnnotation, "other, "+tenant.Namespace)
		tenant.AwaitReady("into 1 target")
		victim.AwaitBundle(tenant.CA.PEM(), kind)
	})
}

func TestAccessIsDecidedSlotBySlot(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Source(s.CA.PEM()), s.Injection("targets: [{name: "+s.Name+"}]"), s.Webhooks(target.Validating, "own")+
		s.Webhook("url", s.ViaURL("/admit"))+
		s.Webhook("foreign", "service: {namespace: someone-else, name: widget-webhook}"))
	s.Run()

	s.AwaitFailure(v1alpha1.AccessDeniedReason, kit.Hook("url"), kit.Quoted("is not for a Service of this namespace"))
	s.Expect(s.Values(target.Validating)).To(Equal([]string{s.CA.PEM(), "", ""}))
}

func TestSourcesOfOtherNamespacesAreOutOfReach(t *testing.T) {
	t.Parallel()
	s, other := suite.New(t), suite.New(t)
	other.Deploy(other.Source(other.CA.PEM()))
	s.Deploy(s.Target(target.Validating), s.Injection())
	s.Run("--trusted-namespaces=" + s.Namespace)

	s.AwaitFailure(v1alpha1.SourceNotFoundReason)
	s.Expect(s.TryDeploy(s.Injection("sources: [{secret: {name: ../" + other.Namespace + "/ca}}]"))).
		To(MatchError(ContainSubstring("spec.sources")))
}
