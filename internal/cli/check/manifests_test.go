package check

import (
	"fmt"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"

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
	return Checker{Options: Options{Kinds: target.BuiltIn, Selector: labels.Everything()}}.RunOn(tb.Context(), set)
}

func TestWhatIsWrongWithAManifest(t *testing.T) {
	const service, url = "service: {namespace: team, name: hook}", "url: 'https://example.com'"
	const injection = "kind: CAInjection\nmetadata: {name: a, namespace: %q}\nspec: {sources: [{secret: {name: ca}}], targets: [{service: hook}], suspend: %t}"
	covered, pem := fmt.Sprintf(injection, "team", false), ", caBundle: "+testtarget.Encode(testcert.NewCA("ca").PEM())
	for name, test := range map[string]struct {
		annotations, config, beside string
		want                        []Problem
	}{
		"a CAInjection covers it":     {"", service, covered, nil},
		"one without a namespace yet": {"", service, fmt.Sprintf(injection, "", false), nil},
		"one of another namespace":    {"", service, fmt.Sprintf(injection, "other", false), []Problem{NotInjected}},
		"one that is suspended":       {"", service, fmt.Sprintf(injection, "team", true), []Problem{NotInjected}},
		"an annotation covers it":     {target.InjectFromCertificate + ": team/ca", service, "", nil},
		"a malformed annotation":      {target.InjectFromCertificate + ": ca", service, "", []Problem{NotInjected}},
		"a placeholder":               {"", service + ", caBundle: Cg==", covered, []Problem{Placeholder}},
		"nothing fills a placeholder": {"", service + ", caBundle: Cg==", "", []Problem{Placeholder, NotInjected}},
		"a CA of its own":             {"", service + pem, "", nil},
		"a CA beside an injected one": {"", service + pem, covered, []Problem{Placeholder}},
		"a URL with the system roots": {"", url + ", caBundle: ''", "", nil},
	} {
		report := checkManifests(t, fmt.Sprintf(
			"kind: ValidatingWebhookConfiguration\nmetadata: {name: a, annotations: {%s}}\nwebhooks: [{name: a, clientConfig: {%s}}]\n---\n%s",
			test.annotations, test.config, test.beside))
		var problems []Problem
		for _, f := range report.Findings {
			problems = append(problems, f.Problem)
		}
		NewWithT(t).Expect(problems).To(Equal(test.want), name)
	}
}

// Each release has a CAInjection and a configuration with ten webhooks, one of which it leaves out.
func BenchmarkCheckManifests(b *testing.B) {
	for _, releases := range []int{100, 400, 1000} {
		var manifests strings.Builder
		for i := range releases {
			fmt.Fprintf(&manifests, "---\nkind: CAInjection\nmetadata: {name: a%d, namespace: team}\nspec: {sources: [{secret: {name: ca}}], targets: [{service: s%[1]d-0}, {name: 'r%[1]d-*'}]}\n", i)
			fmt.Fprintf(&manifests, "---\nkind: ValidatingWebhookConfiguration\nmetadata: {name: r%d-hooks}\nwebhooks:\n", i)
			fmt.Fprintf(&manifests, "- {name: foreign, clientConfig: {service: {namespace: other, name: s%d}}}\n", i)
			for j := range 9 {
				fmt.Fprintf(&manifests, "- {name: w%d, clientConfig: {service: {namespace: team, name: s%d-%[1]d}}}\n", j, i)
			}
		}
		b.Run(fmt.Sprint(releases), func(b *testing.B) {
			for b.Loop() {
				report := checkManifests(b, manifests.String())
				NewWithT(b).Expect(report.Findings, output.Print(io.Discard, &report, "table", 80)).To(HaveLen(releases))
			}
		})
	}
}
