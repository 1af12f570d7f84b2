package ssa

import (
	"encoding/json"
	"fmt"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

// FuzzEviction edits arbitrary managedFields, and checks what is left of them.
func FuzzEviction(f *testing.F) {
	under := func(name, fields string) string {
		return fmt.Sprintf(`{"f:metadata": {"f:labels": {"f:x": {}}}, "f:webhooks": {%q: %s}}`, `k:{"name":"`+name+`"}`, fields)
	}
	for _, fields := range []string{ownsSlot, ownsAll, byApply, byUpdate, bareKey, withAnother} {
		f.Add("a", under("a", fields), under("a", ownsSlot))
		f.Add("a", under("b", fields), under("a", fields))
	}
	f.Add("a", `{"f:webhooks": {"k:{\"name\":\"a\"}": `+byApply+`}}`, `{}`)
	f.Add("a", `{"f:webhooks": {"k:{": {}}}`, `{"i:0": {}, "v:1": {}}`)

	f.Fuzz(func(t *testing.T, name, evicted, bystander string) {
		g := NewWithT(t)
		object, err := json.Marshal(map[string]any{
			"kind":     target.Validating.Name,
			"webhooks": []any{map[string]any{"name": name, "clientConfig": map[string]any{}}},
			"metadata": metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{
				{Manager: "old", FieldsV1: metav1.NewFieldsV1(evicted)},
				{Manager: "bystander", FieldsV1: metav1.NewFieldsV1(bystander)},
			}},
		})
		before, after := &unstructured.Unstructured{}, &unstructured.Unstructured{}
		if err != nil || before.UnmarshalJSON(object) != nil || len(before.GetManagedFields()) != 2 {
			return // no API server sends that
		}
		object, err = before.MarshalJSON()
		g.Expect(err).NotTo(HaveOccurred())
		policy := FieldOwnerPolicy{Owner: ownership.FieldManager, TakeOverFrom: []string{"old"}}
		slot := slotOf(t, before)
		plan := Plan{policy.Decide(slot, bundle.Bundle{})}

		operations, err := evictionPatch(before.GetManagedFields(), plan)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(len(operations) > 0).To(Equal(plan.Evicts()))
		if !plan.Evicts() {
			return
		}
		body, err := json.Marshal(operations)
		g.Expect(err).NotTo(HaveOccurred())
		patch, err := jsonpatch.DecodePatch(body)
		g.Expect(err).NotTo(HaveOccurred())
		patched, err := patch.Apply(object)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(after.UnmarshalJSON(patched)).To(Succeed())

		g.Expect(policy.Decide(slotOf(t, after), bundle.Bundle{}).Evict).To(BeEmpty(), "one edit is enough")
		was, is := before.GetManagedFields(), after.GetManagedFields()
		g.Expect(is[len(is)-1]).To(Equal(was[1]))
		kept := fieldpath.NewSet()
		if len(is) == 2 {
			kept = ownership.Owned(is[0])
		}
		g.Expect(kept.Difference(ownership.Owned(was[0])).Size()).To(BeZero(), "it gains nothing")
		g.Expect(ownership.Owned(was[0]).Difference(kept).Difference(slot.Footprint(was[0], len(plan[0].Blockers) > 0)).Size()).To(BeZero(), "it loses nothing else")
	})
}
