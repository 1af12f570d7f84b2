package migrate

import (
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
	callers map[types.NamespacedName]sets.Set[target.Ref]
}

func newTopology(targets []*target.Target) topology {
	all := topology{map[target.Ref][]target.Slot{}, map[types.NamespacedName]sets.Set[target.Ref]{}}
	for _, t := range targets {
		all.slots[t.Ref()] = append(all.slots[t.Ref()], t.Slots...)
		for _, slot := range t.Slots {
			if all.callers[slot.Service] == nil {
				all.callers[slot.Service] = sets.New[target.Ref]()
			}
			all.callers[slot.Service].Insert(t.Ref())
		}
	}
	return all
}

// selectors select the slots of a group of targets, and no others. They go by
// Service where they can, since an upgrade adds and deletes targets. unlisted
// are the targets that have no slot, and are left to those.
func (all topology) selectors(namespace string, group []target.Ref) (selectors []v1alpha1.TargetSelector, unlisted []target.Ref) {
	members, tenant := sets.New(group...), selector.Tenant{Namespace: namespace}
	services := map[string]types.NamespacedName{}
	for _, ref := range group {
		for _, slot := range all.slots[ref] {
			if tenant.Owns(slot) {
				services[slot.Service.Name] = slot.Service
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		callers := all.callers[services[name]]
		ours, others := kindsOf(callers.Intersection(members)), kindsOf(callers.Difference(members))
		if others.Len() == 0 {
			selectors = append(selectors, v1alpha1.TargetSelector{Service: name})
			continue
		}
		for _, kind := range sets.List(ours.Difference(others)) {
			selectors = append(selectors, v1alpha1.TargetSelector{Service: name, Kind: kind})
		}
	}
	byService := slices.Clone(selectors)
	for _, ref := range group {
		unselected := slices.ContainsFunc(all.slots[ref], func(slot target.Slot) bool {
			return !tenant.Owns(slot) || !slices.ContainsFunc(byService, func(s v1alpha1.TargetSelector) bool {
				return s.Service == slot.Service.Name && (s.Kind == "" || s.Kind == ref.Kind.Name)
			})
		})
		slotless := len(all.slots[ref]) == 0
		switch {
		case slotless && slices.ContainsFunc(byService, func(s v1alpha1.TargetSelector) bool { return s.Kind == "" || s.Kind == ref.Kind.Name }):
			unlisted = append(unlisted, ref)
		case slotless, unselected:
			selectors = append(selectors, v1alpha1.TargetSelector{Kind: ref.Kind.Name, Name: ref.Name})
		}
	}
	return selectors, unlisted
}

func kindsOf(refs sets.Set[target.Ref]) sets.Set[string] {
	kinds := sets.New[string]()
	for ref := range refs {
		kinds.Insert(ref.Kind.Name)
	}
	return kinds
}
