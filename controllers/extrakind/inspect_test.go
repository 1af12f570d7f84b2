package extrakind

import (
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/internal/target"
)

func TestProblemWith(t *testing.T) {
	kind, err := target.ParseKind("example.com/v1/Hook=spec.clientConfig.caBundle")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())

	const noField = "its schema has no spec.clientConfig.caBundle; correct --extra-kind"
	withVersions := func(versions string) string {
		return "{names: {kind: Hook}, scope: Cluster, versions: [" + versions + "]}"
	}
	v1With := func(spec string) string {
		return "{name: v1, served: true, schema: {openAPIV3Schema: {properties: {spec: " + spec + "}}}}"
	}
	for name, test := range map[string]struct{ spec, want string }{
		"the schema has the field":           {withVersions(v1With("{properties: {clientConfig: {properties: {caBundle: {}}}}}")), ""},
		"there is no schema":                 {withVersions("{name: v1, served: true}"), ""},
		"unknown fields are kept":            {withVersions(v1With("{x-kubernetes-preserve-unknown-fields: true}")), ""},
		"the field is a key of a map":        {withVersions(v1With("{properties: {clientConfig: {additionalProperties: {type: string}}}}")), ""},
		"the field is missing":               {withVersions(v1With("{properties: {clientConfig: {properties: {url: {}}}}}")), noField},
		"the parent of the field is missing": {withVersions(v1With("{}")), noField},
		"unknown fields are kept only further up": {
			withVersions(v1With("{x-kubernetes-preserve-unknown-fields: true, properties: {clientConfig: {properties: {url: {}}}}}")), noField,
		},
		"only another version allows the field": {withVersions("{name: v2, served: true}, " + v1With("{}")), noField},
		"the version is missing":                {withVersions("{name: v2, served: true}"), "its CRD does not serve v1; correct --extra-kind"},
		"the version is not served":             {withVersions("{name: v1, served: false}"), "its CRD does not serve v1; correct --extra-kind"},
		"the plural belongs to another kind":    {"{names: {kind: Other}, scope: Cluster}", "its CRD defines the kind Other; correct --extra-kind"},
		"the kind is namespaced": {
			"{names: {kind: Hook}, scope: Namespaced}", "it is namespaced, and only a cluster-scoped kind can be a target; drop its --extra-kind",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			crd := &apiextensionsv1.CustomResourceDefinition{}
			g.Expect(yaml.UnmarshalStrict([]byte(test.spec), &crd.Spec)).To(Succeed())
			g.Expect(problemWith(kind, crd)).To(Equal(test.want))
		})
	}
}
