package table

import (
	"maps"
	"slices"
	"strings"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// records returns a part for the slots of each target that have the same record.
func records(all map[target.Ref]state.Records) (parts []part) {
	for _, ref := range slices.SortedFunc(maps.Keys(all), target.Ref.Compare) {
		var order []state.Record
		slots := map[state.Record][]string{}
		for _, name := range slices.Sorted(maps.Keys(all[ref])) {
			record := all[ref][name].Stored()
			if slots[record] == nil {
				order = append(order, record)
			}
			slots[record] = append(slots[record], name)
		}
		for _, record := range order {
			served := v1alpha1.ServedSlots{Target: ref.String(), Webhooks: slots[record], Injection: record.Injection.InjectedBy(), Server: record.Server, Parted: record.Parted}
			bundles := map[string][]byte{}
			if record.Foreign {
				served.Bundle = file(bundles, record.Value)
			}
			parts = append(parts, part{of: record.Injection, size: sizeOf(served), bundles: bundles,
				addTo: func(spec *v1alpha1.InjectionTableSpec) { spec.Served = append(spec.Served, served) }})
		}
	}
	return parts
}

// Records returns those that a table has.
func Records(spec v1alpha1.InjectionTableSpec, kinds target.Kinds) map[target.Ref]state.Records {
	all := map[target.Ref]state.Records{}
	for _, served := range spec.Served {
		kind, name, _ := strings.Cut(served.Target, "/")
		ref := target.Ref{Kind: kinds.Named(kind), Name: name}
		if ref.Kind == nil {
			continue // no longer among the flags
		}
		if all[ref] == nil {
			all[ref] = state.Records{}
		}
		record := state.Record{
			Injection: state.ParseKey(served.Injection), Server: served.Server, Parted: served.Parted,
			Foreign: served.Bundle != "", Value: string(spec.Bundles[served.Bundle]),
		}
		for _, slot := range served.Webhooks {
			all[ref][slot] = record
		}
	}
	return all
}
