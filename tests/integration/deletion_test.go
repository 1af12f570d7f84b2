package integration

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestCheckKnowsEachRejectionAfterWhichFluxDeletes(t *testing.T) {
	t.Parallel()
	suite.Need(t, "a validating admission policy", 30)
	s := suite.New(t)
	crd := strings.Replace(s.CRD(""), "labels: {", "labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system, ", 1)
	s.Deploy(crd, fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {app: %[1]s}}
    resourceRules: [{apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions], operations: [UPDATE]}]
  validations: [{reason: Forbidden, expression: "!has(object.metadata.annotations)", messageExpression: string(object.metadata.annotations.refusal)}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, s.Name))

	const forced = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\nspec: {force: true}"
	for metadata, want := range map[string]OmegaMatcher{
		"annotations: {refusal: the scope is immutable}": isFinding(check.Blocks, check.Rejected, true, "do what that admission policy or webhook asks for"),
		"annotations: {refusal: frozen}":                 isFinding(check.Blocks, check.Rejected, false, "do what that admission policy or webhook asks for"),
		`resourceVersion: "1"`:                           isFinding(check.Blocks, check.Rejected, true, "remove metadata.resourceVersion"),
		"uid: 00000000-0000-0000-0000-000000000000":      isFinding(check.Blocks, check.Rejected, true, "metadata.uid from the manifest"),
	} {
		s.Eventually(func() []check.Finding {
			report, _ := checked(s, kit.Docs(kit.WithMetadata(crd, metadata), forced), "-f", "-", "--live")
			return report.Findings
		}).Should(ConsistOf(want), metadata)
	}
}

// Argo CD applies by kubectl's library, so kubectl is the judge.
func TestCheckKnowsThatArgoCDWouldDeleteACRD(t *testing.T) {
	t.Parallel()
	suite.Need(t, "the validation of a CRD's bundle", 31)
	s := suite.New(t)
	crd := kit.WithMetadata(s.WithBundle("\n").Target(target.CRD), "annotations: {argocd.argoproj.io/sync-options: 'Prune=false, Force=true'}")
	s.Kubectl(crd, "apply", "--field-manager=argocd-controller", "-f", "-")
	report, _ := checked(s, "")
	s.Expect(report.Findings).NotTo(ContainElement(HaveField("DataLoss", true)), "nothing has injected it")

	s.Overwrite(target.CRD, "cainjector", s.CA.PEM())
	s.Kubectl("", "wait", "--for=condition=Established", "crd/"+s.Ref(target.CRD).Name)
	report, _ = checked(s, "")
	s.Expect(report.Findings).To(ContainElement(isFinding(check.Blocks, check.Placeholder, true, "Argo CD then deletes the CRD")))
	report, _ = checked(s, crd, "-f", "-")
	s.Expect(report.Findings).To(ContainElement(isFinding(check.Warning, check.Placeholder, true, "Argo CD then deletes the CRD")))

	uid := s.Live(target.CRD).GetUID()
	s.Kubectl(crd, "apply", "--force", "--timeout=30s", "--field-manager=argocd-controller", "-f", "-")
	s.Expect(s.Live(target.CRD).GetUID()).NotTo(Equal(uid))
}
