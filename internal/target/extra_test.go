package target

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestParseKind(t *testing.T) {
	g := NewWithT(t)
	for description, crd := range map[string]string{
		"runtime.cluster.x-k8s.io/v1beta2/ExtensionConfig=spec.clientConfig.caBundle": "extensionconfigs.runtime.cluster.x-k8s.io",
		"example.com/v1/Proxy=.spec.caBundle":                                         "proxies.example.com",
		"example.com/v1/Gateway/gateways=spec.caBundle":                               "gateways.example.com",
	} {
		kind, err := ParseKind(description)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(kind.CRD().Name).To(Equal(crd))
		g.Expect(ParseKind(" " + description + " ")).To(HaveField("Resource", kind.Resource))
	}
	for description, cause := range map[string]string{
		"Provider":                                   ExtraKindForm,
		"example.com/v1/provider=spec.caBundle":      ExtraKindForm,
		"example.com/v1/Provider=spec.a[0].caBundle": "through a list",
		"example.com/v1/Provider=spec.ca":            "named caBundle",
		"example.com/v1/Provider=status.caBundle":    "outside metadata and status",
	} {
		g.Expect(ParseKind(description)).Error().To(MatchError(ContainSubstring(cause)), description)
	}
	g.Expect(BuiltIn.With(&Kind{Name: APIService.Name})).Error().To(MatchError(ContainSubstring("give each kind once")))
}
