package events

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
)

func TestEventsAreJoinedByKeyAndMessage(t *testing.T) {
	g := NewWithT(t)
	var a Aggregator[string]
	for _, subject := range []string{"b", "a", "b"} {
		a.Add("main", Event{Message: "Repaired"}, subject)
	}
	a.Add("main", Event{Message: "Took over"}, "a")
	a.Add("other", Event{Message: "Repaired"}, "c")

	g.Expect(a.Take("main")).To(ConsistOf(Event{Message: "Repaired a, b"}, Event{Message: "Took over a"}))
	g.Expect(a.Take("main")).To(BeEmpty())
	g.Expect(a.Take("other")).To(HaveLen(1))
}

func TestAnEventKeepsOnlyFluxMetadataThatFits(t *testing.T) {
	obj := &v1alpha1.CAInjection{}
	obj.Annotations = map[string]string{
		"event.toolkit.fluxcd.io/huge": strings.Repeat("x", maxMetadataBytes),
		"event.toolkit.fluxcd.io/team": "widgets",
		"example.com/other":            "x",
	}
	NewWithT(t).Expect(reference(obj.GroupVersionKind(), obj).Annotations).To(Equal(map[string]string{"event.toolkit.fluxcd.io/team": "widgets"}))
}
