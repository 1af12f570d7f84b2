package migrate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/internal/target"
)

func convert(t *testing.T, manifests string) (Result, error) {
	t.Helper()
	var m Manifests
	err := m.Read("in.yaml", strings.NewReader(manifests))
	return Convert(t.Context(), m.Targets, Options{Allows: m.Allows}), err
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
    targets: [{kind: APIService, name: v1.metrics.example.com}]
- apiVersion: cagraft.dev/v1alpha1
  kind: CAInjection
  metadata: {namespace: widget-system, name: serving}
  spec:
    sources: [{certificate: {name: serving}}]
    targets: [{kind: CustomResourceDefinition, name: widgets.example.com}, {kind: ValidatingWebhookConfiguration, name: widgets}]`))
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
		"CRLF and a BOM":    "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"reversed":          strings.Join(documents, "\n---\n"),
		"twice":             clean + "--- # again\n" + clean,
		"beside other YAML": clean + "---\n- op: add\n---\njust text\n---\n1: 2\n",
		"any kind of list":  strings.Replace(clean, "kind: List", "kind: LIST", 1),
		"JSON values":       "\uFEFF" + strings.Join(values, "\n"),
		"a JSON array":      "[\n\t" + strings.Join(values, ",\n\t") + "]",
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(convert(t, form)).To(Equal(want)) })
	}
}

func TestAFileThatDoesNotParseIsNamedWithItsLine(t *testing.T) {
	for manifests, message := range map[string]string{
		"a: b\n---\nc: d\ne: @\n":                 "in.yaml: line 4",
		"a: b\n---\nc: d\nc: e\n":                 "line 4",
		"a: b\n---\nname: {{ .Values.hidden }}\n": "in.yaml: line ",
		"{\"a\": 1}\n\n{\n\"b\": ,\n}":            "in.yaml: line 4",
		"a: @":                                    "in.yaml: line 1",
	} {
		_, err := convert(t, manifests)
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(message), Not(ContainSubstring("hidden")))), manifests)
	}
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

func TestReadPath(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	var m Manifests
	g.Expect(m.ReadPath(dir)).To(MatchError(ContainSubstring("has no .yaml")))
	g.Expect(m.ReadPath(filepath.Join(dir, "none"))).To(MatchError(os.ErrNotExist))

	g.Expect(os.CopyFS(dir, fstest.MapFS{
		"a/b/release.YML": {Data: []byte(release(t))}, ".git/x.yaml": {Data: []byte("@")}, "README.md": {Data: []byte("@")},
		"empty.yaml": {Data: []byte("\n")},
	})).To(Succeed())
	g.Expect(m.ReadPath(dir)).To(Succeed())
	g.Expect(m.Targets).To(HaveLen(4))
	g.Expect(m.ReadPath(filepath.Join(dir, "empty.yaml"))).To(MatchError(errEmpty), "unless it is named")
}
