package resilience

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// lockOut deploys a webhook without a bundle that fails closed on the Leases of the namespace.
func lockOut(s *kit.Scenario, metadata string) {
	s.ServeWebhook()
	s.Deploy(kit.WithMetadata(s.Guard(s.ViaService("/admit"), "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "+s.Namespace+"}}", "leases"), metadata))
	s.Eventually(func() error {
		return s.Cluster.Create(s.Ctx, s.Parse("apiVersion: coordination.k8s.io/v1\nkind: Lease\nmetadata: {name: probe, namespace: " + s.Namespace + "}")[0], client.DryRunAll)
	}).Should(MatchError(ContainSubstring("x509")))
}

func TestAWebhookThatRefusesTheLeaseIsRepairedWithoutIt(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	lockOut(s, "")
	s.Deploy(s.Target(target.Mutating), s.Injection())
	controller := s.Install().Launch(nil, briefLease...)

	t.Log("while there is nothing to inject, it says what is wrong")
	s.Eventually(controller.Probe).WithArguments("/readyz/leader-election").Should(ContainSubstring(kit.Quoted("the API server fails to call webhook") + ` "guard.widgets.example.com"`))
	s.Eventually(controller.Log).Should(ContainSubstring("Secret ca does not exist"))

	t.Log("without the Lease, it writes that slot and no other")
	valve := kit.NewValve()
	defer valve.Open()
	controller.Intercept(func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
		if r.IsInjection() {
			valve.Shut()
		}
		valve.OnRequests(kit.Request.IsLease)(w, r, forward)
	})
	s.Deploy(s.Source(s.CA.PEM()))
	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.Eventually(s.Events).Should(ContainElement(MatchRegexp("^Warning Repaired: .*guard.widgets.example.com.* without holding the Lease")))
	s.Expect(s.Values(target.Mutating)).To(HaveEach(""))

	controller.Intercept(nil)
	valve.Open()
	s.AwaitReady("into 2 targets")
	controller.AwaitReady()
}

func TestAnAnnotatedWebhookThatRefusesTheLeaseIsRepairedToo(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	lockOut(s, s.InjectorAnnotation())
	s.Deploy(s.SharedSecret("ca", s.CA.PEM()))

	s.Install("cert-manager-annotations").Run(briefLease...)

	s.Expect(holder(s, s.Namespace)).NotTo(BeEmpty())
	s.AwaitBundle(s.CA.PEM(), target.Validating)
}
