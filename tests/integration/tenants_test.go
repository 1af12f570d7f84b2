package integration

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestADeniedCAInjectionCostsItsNeighbourNoRequest(t *testing.T) {
	t.Parallel()
	s, tenant := suite.New(t), suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	tenant.Deploy(tenant.Source(tenant.CA.PEM()), tenant.Injection("targets: [{name: "+s.Name+"}]"))
	controller := s.Run()
	s.AwaitReady()
	tenant.AwaitFailure(v1alpha1.AccessDeniedReason)
	controller.AwaitQuiet()
	forTenant := func() []kit.Request {
		return controller.Requests(func(r kit.Request) bool { return strings.Contains(r.Path, "/namespaces/"+tenant.Namespace+"/") })
	}

	next := testcert.NewCA("next").PEM()
	s.Deploy(s.Source(next))
	s.AwaitBundle(next, target.Validating)
	s.Consistently(forTenant).Should(BeEmpty())

	t.Log("a change that does concern it still reaches it")
	s.Annotate(target.Validating, v1alpha1.AllowedNamespacesAnnotation, tenant.Namespace)
	s.Eventually(forTenant).ShouldNot(BeEmpty())
	tenant.AwaitFailure(v1alpha1.ConflictReason, s.Namespace+"/main")
}

func TestReadingStopsAtTheFirstSourcePastTheLimit(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Source(strings.Repeat("x", 600<<10)), s.Injection("sources: ["+strings.Repeat("{secret: {name: ca}}, ", 15)+"{secret: {name: last}}]"))
	controller := s.Run()

	s.AwaitFailure(v1alpha1.InvalidBundleReason, "Secret ca (key ca.crt) brings the sources to more than 1024 KiB")
	s.Expect(controller.Requests(func(r kit.Request) bool { return strings.Contains(r.Path, "/secrets/") })).To(HaveLen(2))
}
