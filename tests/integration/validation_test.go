package integration

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/tests/kit"
)

func repeated(item string, n int) string { return "[" + strings.Repeat(item+", ", n) + "]" }

func TestTheSchemaRefusesBadSpecs(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	for line, field := range map[string]string{
		"targets: []": "spec.targets",
		"sources: " + repeated("{secret: {name: a}}", 17):                           "spec.sources",
		"targets: " + repeated("{service: a}", 65):                                  "spec.targets",
		"sources: [{inline: " + strings.Repeat("x", 1<<20+1) + "}]":                 "inline",
		"sources: [{secret: {name: a, key: a/b}}]":                                  "key",
		"targets: [{name: " + strings.Repeat("x", 254) + "}]":                       "name",
		"targets: [{kind: pods, name: a}]":                                          "kind",
		"targets: [{service: a, webhooks: " + repeated("a", 65) + "}]":              "webhooks",
		"fieldOwnership: {onConflict: Fight}":                                       "onConflict",
		"fieldOwnership: {takeOverFrom: " + repeated("a", 17) + "}":                 "takeOverFrom",
		"rotation: {overlap: -1h}":                                                  "overlap",
		"interval: soon":                                                            "interval",
		"interval: 99999999h" /* would not decode, and so break the whole watch */ : "interval",
	} {
		s.Expect(s.TryDeploy(s.Injection(line))).To(MatchError(And(ContainSubstring("is invalid"), ContainSubstring(field))), field)
	}
}

// An API server without CEL lets these through, and the controller must say the same.
func TestRulesRefuseOrStallBadSpecs(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Run()
	for line, remedy := range map[string]string{
		"sources: [{selfSigned: {secretName: a}}, {selfSigned: {secretName: b}}]": "keep one selfSigned source",
		"sources: [{selfSigned: {secretName: a, duration: 1s}}]":                  "a duration of at least 10s",
		"sources: [{selfSigned: {secretName: a, renewBefore: 9000h}}]":            "below duration",
		"sources: [{selfSigned: {secretName: a, keys: {ca: tls.crt}}}]":           "three different keys",
		"sources: [{selfSigned: {secretName: a, keys: {key: next-ca.crt}}}]":      "three different keys",
		"sources: [{clusterTrustBundle: {}}]":                                     "set either name, or signerName",
		"sources: [{clusterTrustBundle: {name: a, labelSelector: {}}}]":           "set either name, or signerName",
		"sources: [{}]": "set exactly one of",
		"sources: [{secret: {name: a}, configMap: {name: b}}]":                     "set exactly one of",
		"targets: [{kind: APIService}]":                                            "set at least one of service, name and labelSelector",
		"targets: [{name: '*'}]":                                                   "a bare *",
		"targets: [{name: '**', service: a}]":                                      "a bare *",
		"targets: [{labelSelector: {}}]":                                           "an empty selector",
		"targets: [{labelSelector: {matchLabels: {}}}]":                            "an empty selector",
		"targets: [{labelSelector: {matchExpressions: [{key: a, operator: In}]}}]": "values",
		"targets: [{kind: CustomResourceDefinition, name: a, webhooks: [a.b.c]}]":  "remove webhooks",
	} {
		err := s.TryDeploy(s.Injection(line))
		if since(25) {
			s.Expect(err).To(MatchError(ContainSubstring(remedy)), line)
		} else {
			s.Expect(err).NotTo(HaveOccurred())
			s.Await("main", meta.StalledCondition, v1alpha1.InvalidSpecReason, remedy)
		}
	}
}

func TestDefaults(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.CAInjection("main", "sources: [{secret: {name: ca}}]\ntargets: [{service: a}]"))

	obj := s.Get("main")
	s.Expect(obj.Spec.Sources[0].Secret.Key).To(Equal("ca.crt"))
	s.Expect(obj.Spec.Rotation.Overlap.Duration).To(Equal(v1alpha1.Rotation{}.GetOverlap()))
	s.Expect(obj.Spec.Interval.Duration).To(Equal(10 * time.Minute))
	s.Expect(obj.Spec.FieldOwnership).To(Equal(v1alpha1.FieldOwnership{
		TakeOverFrom: []string{"cainjector", "cert-manager-cainjector"}, OnConflict: v1alpha1.Override,
	}))
	s.Expect(obj.Status.ObservedGeneration).To(BeEquivalentTo(-1))

	obj.Spec.Sources, obj.Spec.Targets = nil, nil
	s.Expect(obj.Spec).To(Equal(v1alpha1.DefaultSpec()))
}

func TestEveryListAndStringIsBounded(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	manifest, err := os.ReadFile(kit.Root("config", "crd", "cagraft.dev_cainjections.yaml"))
	g.Expect(err).NotTo(HaveOccurred())
	var crd apiextensionsv1.CustomResourceDefinition
	g.Expect(yaml.Unmarshal(manifest, &crd)).To(Succeed())

	var unbounded []string
	var walk func(string, apiextensionsv1.JSONSchemaProps)
	walk = func(path string, p apiextensionsv1.JSONSchemaProps) {
		if p.Type == "string" && p.MaxLength == nil && p.Enum == nil && p.Format == "" ||
			p.Type == "array" && p.MaxItems == nil || p.AdditionalProperties != nil && p.MaxProperties == nil {
			unbounded = append(unbounded, path)
		}
		for name, child := range p.Properties {
			walk(path+"."+name, child)
		}
		if p.Items != nil {
			walk(path+"[]", *p.Items.Schema)
		}
		if p.AdditionalProperties != nil {
			walk(path+".*", *p.AdditionalProperties.Schema)
		}
	}
	walk("", *crd.Spec.Versions[0].Schema.OpenAPIV3Schema)

	// The last is Flux's type. It copies an annotation, which the API server bounds.
	g.Expect(unbounded).To(ConsistOf(".apiVersion", ".kind", ".status.lastHandledReconcileAt"))
}
