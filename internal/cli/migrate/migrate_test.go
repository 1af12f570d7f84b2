package migrate

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/internal/cli/manifest"
	"cagraft.dev/cagraft/internal/target"
)

func convert(tb testing.TB, manifests string) (Result, error) {
	tb.Helper()
	m := manifest.Set{Kinds: target.BuiltIn}
	err := m.Read("in.yaml", strings.NewReader(manifests))
	var targets []*target.Target
	for _, read := range m.Targets {
		targets = append(targets, read.Target)
	}
	return Convert(tb.Context(), targets, Options{Allows: m.Allows}), err
}

func release(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("testdata/release.yaml")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(data)
}

func TestConvert(t *testing.T) {
	g := NewWithT(t)
	result, err := convert(t, release(t))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yaml.Marshal(result.Injections)).To(MatchYAML(`
- apiVersion: cagraft.dev/v1alpha1
  kind: CAInjection
  metadata: {namespace: metrics, name: apiserver-ca}
  spec:
    sources: [{configMap: {name: kube-root-ca.crt}}]
    targets: [{service: api}]
- apiVersion: cagraft.dev/v1alpha1
  kind: CAInjection
  metadata: {namespace: widget-system, name: serving}
  spec:
    sources: [{certificate: {name: serving}}]
    targets: [{service: webhook}, {kind: ValidatingWebhookConfiguration, name: widgets}]`))
	g.Expect(result.Unconverted).To(ConsistOf(MatchRegexp("unrendered: .*render")))
	g.Expect(result.Denied).To(ConsistOf(MatchRegexp("audit.widgets.example.com.*allowed-namespaces=widget-system")))
	g.Expect(result.Annotations).To(And(HaveLen(3), ContainElement("kubectl annotate apiservice v1.metrics.example.com cert-manager.io/inject-apiserver-ca-")))
}

func TestEveryFormGivesTheSameResult(t *testing.T) {
	clean := release(t)
	want, _ := convert(t, clean)
	documents := strings.Split(clean, "\n---\n")[1:]
	var values []string
	for _, document := range documents {
		value, err := yaml.YAMLToJSON([]byte(document))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		values = append(values, strings.ReplaceAll(string(value), "/", `\/`))
	}
	slices.Reverse(documents)
	for name, form := range map[string]string{
		"CRLF and a BOM":      "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"reversed":            strings.Join(documents, "\n---\n"),
		"twice":               clean + "--- # again\n" + clean,
		"beside other YAML":   clean + "---\n- op: add\n---\njust text\n---\n1: 2\n",
		"a label given twice": clean + "---\nkind: ServiceAccount\nmetadata:\n  labels:\n    a: b\n    a: c\n",
		"any kind of list":    strings.Replace(clean, "kind: List", "kind: LIST", 1),
		"JSON values":         "\uFEFF" + strings.Join(values, "\n"),
		"a JSON array":        "[\n\t" + strings.Join(values, ",\n\t") + "]",
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(convert(t, form)).To(Equal(want)) })
	}
}

func TestSelectorsGoByServiceWhereTheyCoverTheSameSlots(t *testing.T) {
	const from = target.InjectFromCertificate + ": ns/ca"
	object := func(kind *target.Kind, name, annotation string, addresses ...string) string {
		var document strings.Builder
		fmt.Fprintf(&document, "---\nkind: %s\nmetadata: {name: %s, annotations: {%s}}\nwebhooks:\n", kind.Name, name, annotation)
		for i, address := range addresses {
			fmt.Fprintf(&document, "  - {name: hook%d, clientConfig: {%s}}\n", i, address)
		}
		return document.String()
	}
	const own, second, url = "service: {namespace: ns, name: own}", "service: {namespace: ns, name: second}", "url: https://example.com"
	validating, mutating := target.Validating, target.Mutating
	for name, test := range map[string]struct{ manifests, want string }{
		"all that call two Services": {
			object(validating, "a", from, own, second) + object(mutating, "b", from, own), "[{service: own}, {service: second}]",
		},
		"another kind is not annotated": {
			object(validating, "a", from, own) + object(mutating, "b", "", own), "[{service: own, kind: ValidatingWebhookConfiguration}]",
		},
		"one of that kind is not annotated": {
			object(validating, "a", from, own) + object(validating, "b", "", own), "[{kind: ValidatingWebhookConfiguration, name: a}]",
		},
		"one of that kind has another source": {
			object(validating, "a", from, own) + object(validating, "b", from+"2", own), "[{kind: ValidatingWebhookConfiguration, name: a}]",
		},
		"a URL beside a Service": {
			object(validating, "a", from, own, url), "[{service: own}, {kind: ValidatingWebhookConfiguration, name: a}]",
		},
		"a target that has no slot yet": {object(validating, "a", from, own) + object(mutating, "b", from), "[{service: own}]"},
		"a patch has the annotation":    {object(validating, "a", "", own) + object(validating, "a", from), "[{service: own}]"},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := convert(t, test.manifests)
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			NewWithT(t).Expect(yaml.Marshal(result.Injections[0].Spec.Targets)).To(MatchYAML(test.want))
		})
	}
}

func TestWhatCainjectorWouldNotServeIsNamed(t *testing.T) {
	result, err := convert(t, `kind: APIService
metadata: {name: label, labels: {cert-manager.io/inject-ca-from: a.b}}
---
kind: APIService
metadata: {name: value, annotations: {cert-manager.io/inject-apiserver-ca: "yes"}}`)
	NewWithT(t).Expect(result.PassedOver, err).To(HaveExactElements(ContainSubstring("is a label"), ContainSubstring(`is "yes"`)))
}

func TestNamesDoNotCollide(t *testing.T) {
	var manifests strings.Builder
	add := func(name, annotation string) {
		fmt.Fprintf(&manifests, "---\nkind: APIService\nmetadata: {name: %s, annotations: {%s: ns/ca}}\n", name, annotation)
	}
	for i := range maxTargets + 1 {
		add(fmt.Sprint("t", i), target.InjectFromCertificate)
	}
	add("secret", target.InjectFromSecret)
	add("both", target.InjectFromSecret)
	add("both", target.InjectFromCertificate)

	result, err := convert(t, manifests.String())

	g := NewWithT(t)
	g.Expect(result.Injections, err).To(HaveExactElements(
		And(HaveField("Name", "ca"), HaveField("Spec.Targets", HaveLen(maxTargets))), HaveField("Name", "ca-2"), HaveField("Name", "ca-3")))
	g.Expect(result.Unconverted).To(ConsistOf(ContainSubstring("different annotations")))
}

// Each release has ten webhooks, one of which calls a Service that all share.
func BenchmarkConvert(b *testing.B) {
	for _, source := range []string{"own", "shared"} {
		for _, releases := range []int{100, 400, 1000} {
			var manifests strings.Builder
			for i := range releases {
				certificate := map[string]string{"own": fmt.Sprint("ca", i), "shared": "ca"}[source]
				fmt.Fprintf(&manifests, "---\nkind: ValidatingWebhookConfiguration\nmetadata: {name: r%d, annotations: {%s: team/%s}}\nwebhooks:\n", i, target.InjectFromCertificate, certificate)
				manifests.WriteString("- {name: shared, clientConfig: {service: {namespace: team, name: shared}}}\n")
				for j := range 9 {
					fmt.Fprintf(&manifests, "- {name: w%d, clientConfig: {service: {namespace: team, name: s%d-%[1]d}}}\n", j, i)
				}
			}
			b.Run(fmt.Sprintf("%s source/%d", source, releases), func(b *testing.B) {
				for b.Loop() {
					NewWithT(b).Expect(convert(b, manifests.String())).To(HaveField("Annotations", HaveLen(releases)))
				}
			})
		}
	}
}
