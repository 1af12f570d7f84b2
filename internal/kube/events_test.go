package kube

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
)

func TestAnEventKeepsOnlyFluxMetadataThatFits(t *testing.T) {
	obj := &v1alpha1.CAInjection{}
	obj.Annotations = map[string]string{
		"event.toolkit.fluxcd.io/huge": strings.Repeat("x", maxMetadataBytes),
		"event.toolkit.fluxcd.io/team": "widgets",
		"example.com/other":            "x",
	}
	NewWithT(t).Expect(reference(obj.GroupVersionKind(), obj).Annotations).To(Equal(map[string]string{"event.toolkit.fluxcd.io/team": "widgets"}))
}
