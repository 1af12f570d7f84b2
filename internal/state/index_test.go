package state

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestTheIndexRelatesManyToMany(t *testing.T) {
	g, a, b := NewWithT(t), named("team", "a", 0).Key, named("team", "b", 0).Key
	var index Index[string]
	index.Set(a, "ca", "ca", "roots")
	index.Set(b, "ca")
	g.Expect(index.Users("ca")).To(ConsistOf(a, b))
	g.Expect(index.Users("other")).To(BeEmpty())

	gained, lost := index.Set(a, "roots", "other")
	g.Expect([]sets.Set[string]{gained, lost}).To(Equal([]sets.Set[string]{sets.New("other"), sets.New("ca")}))
	g.Expect(index.Users("ca")).To(ConsistOf(b))

	index.Set(a)
	g.Expect(index.Has(a)).To(BeFalse())
	g.Expect(index.Find(func(string) bool { return true })).To(ConsistOf("ca"))
}
