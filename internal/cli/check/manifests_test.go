package check

import (
	"fmt"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"

	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/cli/manifest"
	"cagraft.dev/cagraft/internal/cli/output"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

func checkManifests(tb testing.TB, manifests string) Report {
	tb.Helper()
	set := &manifest.Set{Kinds: target.BuiltIn}
	NewWithT(tb).Expect(set.Read("in.yaml", strings.NewReader(manifests))).To(Succeed())
	return Checker{Options: Options{Filter: diagnosis.Filter{Kinds: target.BuiltIn, Selector: labels.Everything()}}}.RunOn(tb.Context(), set)
}

func TestWhatIsWrongWithAManifest(t *testing.T) {
	const service, url = "service: {namespace: team, name: hook}", "url: 'https://example.com'"
	const injection = "kind: CAInjection\nmetadata: {name: a, namespace: %q}\nspec: {sources: [{secret: {name: ca}}], targets: [{service: hook}], suspend: %t}"
	const referred = "\n---\n{apiVersion: v1, kind: Service, metadata: {name: hook}}\n---\n{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: ca, namespace: team}}"
	covered, pem := fmt.Sprintf(injection, "team", false), ", caBundle: "+testtarget.Encode(testcert.NewCA("ca").PEM())
	for name, test := range map[string]struct {
		annotations, config, beside string
		want                        []Problem
	}{
		"a CAInjection covers it":           {"", service, covered, nil},
		"one without a namespace yet":       {"", service, fmt.Sprintf(injection, "", false), nil},
		"one of another namespace":          {"", service, fmt.Sprintf(injection, "other", false), []Problem{NotInjected}},
		"one that is suspended":             {"", service, fmt.Sprintf(injection, "team", true), []Problem{NotInjected}},
		"an annotation covers it":           {target.InjectFromCertificate + ": team/ca", service, "", nil},
		"a malformed annotation":            {target.InjectFromCertificate + ": ca", service, "", []Problem{NotInjected}},
		"a placeholder":                     {"", service + ", caBundle: Cg==", covered, []Problem{Placeholder}},
		"nothing fills a placeholder":       {"", service + ", caBundle: Cg==", "", []Problem{Placeholder, NotInjected}},
		"a CA of its own":                   {"", service + pem, "", nil},
		"a CA beside an injected one":       {"", service + pem, covered, []Problem{Placeholder}},
		"the API server's own Service":      {"", "service: {namespace: default, name: kubernetes}", "", nil},
		"a Service that is missing":         {"", "service: {namespace: team, name: typo}" + pem, "", []Problem{NoServer}},
		"a Certificate that is missing":     {target.InjectFromCertificate + ": other/ca", service, "", []Problem{SourceNotFound}},
		"an empty bundle, which Flux drops": {"", service + ", caBundle: ''", covered, nil},
		"an empty bundle in a chart":        {"meta.helm.sh/release-name: a, meta.helm.sh/release-namespace: b", service + ", caBundle: ''", covered, []Problem{Placeholder}},
		"one that Flux leaves alone":        {"kustomize.toolkit.fluxcd.io/reconcile: disabled", service + ", caBundle: Cg==", covered, nil},
		"a URL with the system roots":       {"", url + ", caBundle: ''", "", nil},
	} {
		report := checkManifests(t, fmt.Sprintf(
			"apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {name: a, annotations: {%s}}\nwebhooks: [{name: a, clientConfig: {%s}}]\n---\n%s",
			test.annotations, test.config, test.beside+referred))
		var problems []Problem
		for _, f := range report.Findings {
			problems = append(problems, f.Problem)
		}
		NewWithT(t).Expect(problems).To(Equal(test.want), name)
	}
}

func TestAFluxRepositoryIsSaidNotToBeRendered(t *testing.T) {
	const repository = `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization}
---
{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, commonAnnotations: {cert-manager.io/inject-ca-from: a/b}}`
	g, says := NewWithT(t), ContainSubstring("1 HelmRelease and 1 Kustomization are not rendered; pass the output of 'helm template")
	g.Expect(checkManifests(t, repository)).To(And(
		HaveField("Notes", BeEmpty()), HaveField("Findings", ConsistOf(And(HaveField("State", Warning), HaveField("Message", says))))))
	g.Expect(checkManifests(t, repository+"\n---\n{kind: APIService, metadata: {name: a}}")).To(And(HaveField("Notes", ConsistOf(says)), HaveField("Findings", BeEmpty())))
}

// Each release has a CAInjection and a configuration with ten webhooks, one of which it leaves out.
func BenchmarkCheckManifests(b *testing.B) {
	for _, releases := range []int{100, 400, 1000} {
		var manifests, services strings.Builder
		for i := range releases {
			fmt.Fprintf(&services, "---\n{kind: Service, metadata: {name: s%d}}\n", i)
			fmt.Fprintf(&manifests, "---\nkind: CAInjection\nmetadata: {name: a%d, namespace: team}\nspec: {sources: [{secret: {name: ca}}], targets: [{service: s%[1]d-0}, {name: 'r%[1]d-*'}]}\n", i)
			fmt.Fprintf(&manifests, "---\nkind: ValidatingWebhookConfiguration\nmetadata: {name: r%d-hooks}\nwebhooks:\n", i)
			fmt.Fprintf(&manifests, "- {name: foreign, clientConfig: {service: {namespace: other, name: s%d}}}\n", i)
			for j := range 9 {
				fmt.Fprintf(&services, "---\n{kind: Service, metadata: {name: s%d-%d}}\n", i, j)
				fmt.Fprintf(&manifests, "- {name: w%d, clientConfig: {service: {namespace: team, name: s%d-%[1]d}}}\n", j, i)
			}
		}
		b.Run(fmt.Sprint(releases), func(b *testing.B) {
			for b.Loop() {
				report := checkManifests(b, manifests.String()+services.String())
				NewWithT(b).Expect(report.Findings, output.Print(io.Discard, &report, "table", 80)).To(HaveLen(releases))
			}
		})
	}
}
