//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestWhatWouldCostACRDIsFoundAndFreed(t *testing.T) {
	byOperator := func(s *kit.Scenario) {
		s.Kubectl("", "patch", "crd", s.Ref(target.CRD).Name, "--type=merge", "--field-manager=operator", "-p", fmt.Sprintf(
			`{"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": %q, "service": {"path": "/v2"}}}}}}`, base64.StdEncoding.EncodeToString([]byte(s.CA.PEM()))))
	}
	fromAChart := func(s *kit.Scenario) {
		newRelease(s, actions(false, noWait)).publishWithCRDs(s.Target(target.CRD)).awaitReady()
	}
	byCainjector := func(s *kit.Scenario) { s.DeployAs("cainjector", s.Injected(target.CRD, s.CA.PEM())) }
	staleLabels := func(s *kit.Scenario) {
		s.Kubectl("", "label", "--field-manager=helm-controller", "crd", s.Ref(target.CRD).Name, "helm.toolkit.fluxcd.io/name=old", "helm.toolkit.fluxcd.io/namespace=old")
		byCainjector(s)
	}
	nothing := func(*kit.Scenario) {}

	for name, test := range map[string]struct {
		before, after       func(*kit.Scenario)
		manager, conversion string
	}{
		"an operator's Update":               {nothing, byOperator, "operator", ""},
		"created by a chart, then None":      {fromAChart, nothing, "helm-controller", "conversion: {strategy: None}"},
		"created by a chart, then dropped":   {fromAChart, nothing, "helm-controller", ""},
		"stale Helm labels, and an injector": {nothing, staleLabels, "cainjector", ""},
	} {
		for _, by := range []string{"--fix", "takeOverFrom"} {
			t.Run(name+", by "+by, func(t *testing.T) {
				s := suite.New(t)
				s.ServeWebhook()
				test.before(s)
				git := newRepo(s, "operator", "force: true").push(s.Target(target.CRD)).awaitReady()
				test.after(s)
				s.StoreWidgets("one")
				uid, deployer := s.Live(target.CRD).GetUID(), "Kustomization "+s.Namespace+"/operator"

				if by == "--fix" {
					var report check.Report
					result := s.Check("-o", "json")
					s.Expect(result.Code, json.Unmarshal([]byte(result.Stdout), &report)).To(Equal(1))
					s.Expect(report.Findings).To(ContainElement(And(HaveField("DataLoss", true), HaveField("Manager", test.manager), HaveField("DeployedBy", deployer))))
					s.Expect(s.Check("--fix").Code).To(BeZero())
				} else {
					s.Deploy(s.Source(s.CA.PEM()), s.Injection("fieldOwnership: {takeOverFrom: []}"))
					controller := s.Run()
					s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, "DATA LOSS", test.manager, deployer)
					s.Eventually(s.Events).Should(ContainElement(HavePrefix("Warning ClaimHeld: DATA LOSS")))
					s.Expect(controller.Metrics()).To(MatchRegexp(`cagraft_crds_at_risk{force="true",.*} 1`))
					s.Deploy(s.Injection("fieldOwnership: {takeOverFrom: [" + test.manager + "]}"))
					s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
					s.Expect(controller.Metrics()).To(MatchRegexp(`cagraft_crds_at_risk{force="true",.*} 0`))
				}

				git.push(s.CRD(test.conversion)).awaitReady()
				s.Expect(s.Live(target.CRD).GetUID()).To(Equal(uid))
				s.Expect(s.Slots(target.CRD)).To(BeEmpty())
				s.Eventually(s.Widgets).WithArguments("v1").Should(ConsistOf("one"))
			})
		}
	}
}
