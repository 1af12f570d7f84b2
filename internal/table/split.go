package table

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// Split returns the two objects in which a table is stored. The API server decodes the
// guard's for each write of any target, so that has nothing that grows with the targets.
func Split(installation string, spec v1alpha1.InjectionTableSpec) []v1alpha1.InjectionTable {
	var given, held []string
	for _, in := range spec.Injections {
		given = slices.AppendSeq(append(given, in.Bundle), maps.Values(in.Servers))
	}
	for _, served := range spec.Served {
		held = append(held, served.Bundle)
	}
	return []v1alpha1.InjectionTable{{
		ObjectMeta: metav1.ObjectMeta{Name: installation},
		Spec:       v1alpha1.InjectionTableSpec{Injections: spec.Injections, Rules: spec.Rules, Bundles: pick(spec.Bundles, given)},
	}, {
		ObjectMeta: metav1.ObjectMeta{Name: installation + v1alpha1.LedgerSuffix, Labels: map[string]string{v1alpha1.LedgerLabel: "true"}},
		Spec:       v1alpha1.InjectionTableSpec{Controller: spec.Controller, Verdicts: spec.Verdicts, Served: spec.Served, Bundles: pick(spec.Bundles, held)},
	}}
}

func pick(bundles map[string][]byte, keys []string) map[string][]byte {
	picked := map[string][]byte{}
	for _, key := range keys {
		if key != "" {
			picked[key] = bundles[key]
		}
	}
	return picked
}
