package state

import (
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/kube"
)

func TestEventsAreJoinedByKeyAndMessage(t *testing.T) {
	g := NewWithT(t)
	var a Aggregator[string]
	for _, subject := range []string{"b", "a", "b"} {
		a.Add("main", kube.Event{Message: "Repaired"}, subject)
	}
	a.Add("main", kube.Event{Message: "Took over"}, "a")
	a.Add("other", kube.Event{Message: "Repaired"}, "c")

	g.Expect(a.Take("main")).To(ConsistOf(kube.Event{Message: "Repaired a, b"}, kube.Event{Message: "Took over a"}))
	g.Expect(a.Take("main")).To(BeEmpty())
	g.Expect(a.Take("other")).To(HaveLen(1))
}
