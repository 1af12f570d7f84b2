package selector

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/tests/testtarget"
)

func TestTheIndexMissesNoSelector(t *testing.T) {
	g, random, hooks := NewWithT(t), rand.New(rand.NewPCG(1, 2)), testtarget.Parse(hooks)
	parts := [][]string{
		{"service: one", "service: two", "service: none"},
		{"name: widgets.example.com", "name: 'wid*'", "name: '*.com'", "name: 'w*example*m'", "name: '*example*'", "name: other"},
		{"webhooks: [own]", "webhooks: [gone, foreign]"},
		{"labelSelector: {matchLabels: {app: widgets}}", "labelSelector: {matchExpressions: [{key: app, operator: Exists}]}"},
	}
	var index Index[int]
	var selectors []Selector
	for len(selectors) < 300 {
		var fields []string
		for _, choices := range parts {
			if random.IntN(2) == 0 {
				fields = append(fields, choices[random.IntN(len(choices))])
			}
		}
		tenant := Tenant{Namespace: []string{"team", "other", "guest"}[random.IntN(3)]}
		if s, err := compiled(t, tenant, "{"+strings.Join(fields, ", ")+"}"); err == nil {
			index.Add(s, len(selectors))
			selectors = append(selectors, s)
		}
	}

	for _, slot := range hooks.Slots {
		candidates, selecting := slices.Collect(index.Candidates(hooks, slot)), 0
		for i, s := range selectors {
			selects := slices.Contains(names(s.Select(hooks).Slots), slot.Name)
			g.Expect(s.Selects(hooks, slot)).To(Equal(selects))
			if selects {
				g.Expect(slices.Contains(candidates, i)).To(BeTrue(), "%+v", s)
				selecting++
			}
		}
		g.Expect(selecting).To(BeNumerically(">", 0))
		g.Expect(len(candidates)).To(BeNumerically("<", len(selectors)))
	}
}
