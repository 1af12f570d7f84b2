//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

const blocked = "spec.conversion.strategy: Required value"

// stuck returns a Kustomization whose last commit drops a conversion webhook
// and cainjector's annotation, and is rejected because of a claim.
func stuck(s *kit.Scenario, claim func()) *repo {
	git := newRepo(s, "operator").push(kit.WithMetadata(s.Target(target.CRD), s.InjectorAnnotation())).awaitReady()
	claim()
	git.push(s.CRD("")).awaitFailure(blocked)
	return git
}

// cure is the one commit that adds a CAInjection.
func cure(s *kit.Scenario) {
	newRepo(s, "trust").push(s.Source(s.CA.PEM()), s.Injection()).awaitReady()
}

func TestAStuckClusterHealsFromOneCommit(t *testing.T) {
	t.Parallel()
	for name, claim := range map[string]func(*kit.Scenario){
		"an injector that writes by Update": func(s *kit.Scenario) { s.Overwrite(target.CRD, "cainjector", s.CA.PEM()) },
		"an injector with an older CA":      func(s *kit.Scenario) { s.Overwrite(target.CRD, "cainjector", testcert.NewCA("old").PEM()) },
		"a stopped cainjector":              func(s *kit.Scenario) { s.PlayCainjector(target.CRD)() },
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			s.Run()
			git := stuck(s, func() { claim(s) })

			cure(s)

			git.awaitReady()
			s.Expect(s.Slots(target.CRD)).To(BeEmpty())
		})
	}
}

func TestARunningCainjectorLetsGoWithItsAnnotation(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Run()
	git := stuck(s, func() { s.PlayCainjector(target.CRD) })
	cure(s)
	s.Await("main", v1alpha1.ContestedCondition, v1alpha1.InjectorRunningReason)
	git.reconcile().awaitFailure(blocked)

	s.Kubectl("", "annotate", "crd", s.Ref(target.CRD).Name, target.InjectFromSecret+"-")

	git.awaitReady()
}

func TestWithoutThePermissionToAskFluxRetriesByItself(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Kubectl("", "delete", "clusterrolebinding", "cagraft-flux")
	defer func() { s.Expect(s.Cluster.Install(s.Ctx)).To(Succeed()) }()
	controller := s.Run()
	git := stuck(s, func() { s.Overwrite(target.CRD, "cainjector", s.CA.PEM()) })

	cure(s)

	s.AwaitReady()
	s.Eventually(controller.Log).Should(MatchRegexp("Cannot ask the Kustomization.*forbidden"))
	s.Expect(git.ready()).To(ContainSubstring(blocked))
	git.reconcile().awaitReady()
}

func TestAHealthyKustomizationIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	newRepo(s, "operator").push(s.Target(target.CRD)).awaitReady()
	s.Overwrite(target.CRD, "cainjector", s.CA.PEM())
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()

	asked := func() []kit.Request {
		return controller.Requests(func(r kit.Request) bool { return strings.Contains(r.Path, "kustomizations") })
	}
	s.Eventually(asked).ShouldNot(BeEmpty())
	s.Consistently(asked).Should(ConsistOf(HaveField("Method", http.MethodGet)))
}
