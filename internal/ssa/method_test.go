package ssa

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

func TestWhichWriteIsChosenAndWhetherItBlocks(t *testing.T) {
	deployed := func(kind *target.Kind, operation metav1.ManagedFieldsOperationType) target.Slot {
		return target.Slot{Kind: kind, Owners: ownership.Owners{Claims: []ownership.Claim{{Deployer: true, Operation: operation}}}}
	}
	crd, updatedCRD := deployed(target.CRD, "Apply"), deployed(target.CRD, "Update")
	webhook, apiService := deployed(target.Validating, "Apply"), deployed(target.APIService, "Apply")
	for name, test := range map[string]struct {
		slot   target.Slot
		when   circumstances
		want   method
		blocks bool
	}{
		"a CRD":                          {crd, circumstances{mode: Auto}, applyAsDeployer, false},
		"a busy CRD":                     {crd, circumstances{mode: Auto, busy: true}, applyAsDeployer, false},
		"a CRD, with apply only":         {crd, circumstances{mode: Always}, applyAsDeployer, false},
		"a CRD, without apply":           {crd, circumstances{mode: Never}, jsonPatch, true},
		"a CRD of a reactive deployer":   {crd, circumstances{mode: Auto, reactive: true}, applyAsOwner, true},
		"a CRD that Updates deploy":      {updatedCRD, circumstances{mode: Auto}, applyAsOwner, false},
		"a webhook":                      {webhook, circumstances{mode: Auto}, jsonPatch, false},
		"a webhook, with apply only":     {webhook, circumstances{mode: Always}, applyAsOwner, true},
		"an APIService":                  {apiService, circumstances{mode: Auto}, applyAsOwner, false},
		"an extra kind, with apply only": {deployed(&target.Kind{PatchOnly: true}, "Apply"), circumstances{mode: Always}, jsonPatch, false},
	} {
		how := test.when.method(test.slot)
		NewWithT(t).Expect(how).To(Equal(test.want), name)
		NewWithT(t).Expect(how.blocks(test.slot)).To(Equal(test.blocks), name)
	}
	for _, slot := range []target.Slot{crd, webhook} {
		NewWithT(t).Expect(circumstances{mode: Auto, claimsDropped: true}.method(slot)).To(Equal(applyAsOwner))
	}
}
