package migrate

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/selector"
	"cagraft.dev/cagraft/internal/target"
)

// topology is which Services all targets call, annotated or not.
type topology struct {
	// slots are those of all manifests of a target, since a patch may have its annotation and none of them.
	slots   map[target.Ref][]target.Slot
	callers map[types.NamespacedName]callers
}

// callers counts the targets of each kind that call one Service.
type callers map[string]int

func newTopology(targets []*target.Target) topology {
	all := topology{slots: map[target.Ref][]target.Slot{}}
	for _, t := range targets {
		all.slots[t.Ref()] = append(all.slots[t.Ref()], t.Slots...)
	}
	all.callers = all.count(maps.Keys(all.slots))
	return all
}

func (all topology) count(targets iter.Seq[target.Ref]) map[types.NamespacedName]callers {
	byService := map[types.NamespacedName]callers{}
	for ref := range targets {
		called := sets.New[types.NamespacedName]()
		for _, slot := range all.slots[ref] {
			called.Insert(slot.Service)
		}
		for service := range called {
			if byService[service] == nil {
				byService[service] = callers{}
			}
			byService[service][ref.Kind.Name]++
		}
	}
	return byService
}

// selectors select the slots of a group of targets, and no others. They go by
// Service where they can, since an upgrade adds and deletes targets. unlisted
// are the targets that have no slot, and are left to those.
func (all topology) selectors(namespace string, group []target.Ref) (selectors []v1alpha1.TargetSelector, unlisted []target.Ref) {
	tenant := selector.Tenant{Namespace: namespace}
	selectors = all.byService(tenant, group)

	type serviceAndKind struct{ service, kind string }
	selected, kinds := sets.New[serviceAndKind](), sets.New[string]()
	for _, s := range selectors {
		selected.Insert(serviceAndKind{s.Service, s.Kind})
		kinds.Insert(s.Kind)
	}
	for _, ref := range group {
		slotless := len(all.slots[ref]) == 0
		unselected := slices.ContainsFunc(all.slots[ref], func(slot target.Slot) bool {
			return !tenant.Owns(slot) || !selected.HasAny(serviceAndKind{slot.Service.Name, ""}, serviceAndKind{slot.Service.Name, ref.Kind.Name})
		})
		switch {
		case slotless && kinds.HasAny("", ref.Kind.Name):
			unlisted = append(unlisted, ref)
		case slotless, unselected:
			selectors = append(selectors, v1alpha1.TargetSelector{Kind: ref.Kind.Name, Name: ref.Name})
		}
	}
	return selectors, unlisted
}

// byService returns a selector for each of the tenant's Services that only the group calls, or else for each kind of which that holds.
func (all topology) byService(tenant selector.Tenant, group []target.Ref) (selectors []v1alpha1.TargetSelector) {
	names := sets.New[string]()
	for _, ref := range group {
		for _, slot := range all.slots[ref] {
			if tenant.Owns(slot) {
				names.Insert(slot.Service.Name)
			}
		}
	}
	members := all.count(slices.Values(group))
	for _, name := range sets.List(names) {
		service := types.NamespacedName{Namespace: tenant.Namespace, Name: name}
		ours, everyone := members[service], all.callers[service]
		if maps.Equal(ours, everyone) {
			selectors = append(selectors, v1alpha1.TargetSelector{Service: name})
			continue
		}
		for _, kind := range slices.Sorted(maps.Keys(ours)) {
			if ours[kind] == everyone[kind] {
				selectors = append(selectors, v1alpha1.TargetSelector{Service: name, Kind: kind})
			}
		}
	}
	return selectors
}
