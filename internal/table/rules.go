package table

import (
	"slices"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/selector"
	"cagraft.dev/cagraft/internal/ssa"
)

// rules returns a table that has only the rule for the guard's dry run, and two parts for each injection.
// Its rules go without its bundle if need be, since they keep its slots from those that rank lower.
func rules(in Input) (spec v1alpha1.InjectionTableSpec, parts []part) {
	ranked := slices.DeleteFunc(slices.Clone(in.Injections), func(i Injection) bool { return i.Sourceless })
	slices.SortFunc(ranked, func(a, b Injection) int { return a.Compare(b.Injection) })

	spec.Bundles = map[string][]byte{}
	spec.Injections = make([]v1alpha1.TableInjection, 1+len(ranked))
	spec.Injections[0] = v1alpha1.TableInjection{Name: ssa.TrialInjection, Bundle: file(spec.Bundles, "\n")}
	spec.Rules = map[string][]v1alpha1.TableRule{selector.ServiceKey(ssa.TrialService(in.Installation)): {{}}}

	var bundles []part
	for i, injection := range ranked {
		parts = append(parts, rulesOf(injection, i+1))
		if injection.Guards() && injection.Bundle != nil && !injection.Bundle.State.Bundle().Empty() {
			bundles = append(bundles, bundlesOf(injection, i+1))
		}
	}
	return spec, append(parts, bundles...)
}

func rulesOf(in Injection, rank int) part {
	byKey, name := in.Selector.Rules(), in.Key.InjectedBy()
	for _, rules := range byKey {
		for i := range rules {
			rules[i].Injection = int32(rank) //nolint:gosec // no cluster has 2^31 CAInjections
		}
	}
	return part{of: in.Key, size: sizeOf(byKey) + sizeOf(v1alpha1.TableInjection{Name: name}), addTo: func(spec *v1alpha1.InjectionTableSpec) {
		spec.Injections[rank].Name = name
		for key, rules := range byKey {
			spec.Rules[key] = append(spec.Rules[key], rules...)
		}
	}}
}

func bundlesOf(in Injection, rank int) part {
	bundles := map[string][]byte{}
	entry := v1alpha1.TableInjection{Name: in.Key.InjectedBy(), Bundle: file(bundles, in.Bundle.State.Bundle().PEM())}
	for address, b := range in.Bundle.State.ByServer() {
		if entry.Servers == nil {
			entry.Servers = map[string]string{}
		}
		entry.Servers[address] = file(bundles, b.PEM())
	}
	return part{of: in.Key, size: sizeOf(entry), bundles: bundles, addTo: func(spec *v1alpha1.InjectionTableSpec) { spec.Injections[rank] = entry }}
}

// dropUnranked closes the gaps of the injections that were left out.
func dropUnranked(spec *v1alpha1.InjectionTableSpec) {
	ranks, next := make([]int32, len(spec.Injections)), int32(0)
	for i, in := range spec.Injections {
		ranks[i] = next
		if in.Name != "" {
			next++
		}
	}
	for _, rules := range spec.Rules {
		for i := range rules {
			rules[i].Injection = ranks[rules[i].Injection]
		}
	}
	spec.Injections = slices.DeleteFunc(spec.Injections, func(in v1alpha1.TableInjection) bool { return in.Name == "" })
}
