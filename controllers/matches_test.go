package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/inventory"
	"cagraft.dev/cagraft/internal/target"
)

func TestAStandbyForgetsTheMatchesOfDeletedObjects(t *testing.T) {
	g, idle := NewWithT(t), &trigger{}
	c := &controller{roster: newRoster(), inventory: inventory.New(), bundles: idle, targets: map[*target.Kind]*trigger{target.CRD: idle}}
	crd := &target.Target{Kind: target.CRD, ObjectMeta: metav1.ObjectMeta{Name: "widgets.example.com"}}
	obj := &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: "widgets", Name: "main"}}

	c.injectionChanged(nil, obj)
	c.targetChanged(nil, crd)
	c.bids(crd)
	g.Expect(c.matches.targets.values).To(HaveLen(1))
	g.Expect(c.matches.bidders.values).To(HaveLen(1))

	c.targetChanged(crd, nil)
	c.injectionChanged(obj, nil)
	g.Expect(c.matches.targets.values).To(BeEmpty())
	g.Expect(c.matches.bidders.values).To(BeEmpty())
}
