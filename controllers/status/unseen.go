package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// addUnseen reports what the spec asks for, and no watch shows.
func (s snapshot) addUnseen(sum *summary) {
	for _, m := range s.missing {
		kind := s.kinds.Named(m.Kind)
		problem := s.watches[kind].Problem
		keyed := target.Keyed.Named(m.Kind)
		switch {
		case keyed != nil && kind == nil:
			sum.add(m.Kind, m.Namespace, cmp.Or(m.Name, "*"), failed(v1alpha1.TargetNotFoundReason,
				"this installation of cagraft does not write to %ss; have an administrator add the component %s, or enable it in the Helm chart", m.Kind, keyed.Component()))
		case keyed != nil:
			sum.add(m.Kind, m.Namespace, m.Name, failed(v1alpha1.TargetNotFoundReason,
				"the target does not exist, or lacks the label %s; deploy it with that label, whose value names the key", v1alpha1.InjectKeyLabel))
		case m.Kind != "" && kind == nil:
			sum.add(m.Kind, m.Namespace, cmp.Or(m.Name, "*"), failed(v1alpha1.TargetNotFoundReason,
				"cagraft knows no kind %s; correct spec.targets, or have an administrator add it with --extra-kind", m.Kind))
		case problem != "":
			sum.add(m.Kind, m.Namespace, m.Name, failed(v1alpha1.TargetNotFoundReason, "%s", problem))
		default:
			sum.add(m.Kind, m.Namespace, m.Name, failed(v1alpha1.TargetNotFoundReason, "the target does not exist; create it, or correct spec.targets"))
		}
	}
	for _, kind := range slices.SortedFunc(maps.Keys(s.watches), func(a, b *target.Kind) int { return cmp.Compare(a.Name, b.Name) }) {
		named := slices.ContainsFunc(s.missing, func(m v1alpha1.TargetSelector) bool { return m.Kind == kind.Name })
		// Whoever serves the conversion webhook of a kind's CRD most likely has objects of it.
		defines := slices.ContainsFunc(sum.Targets, func(row v1alpha1.TargetStatus) bool {
			return row.Kind == target.CRD.Name && row.Name == kind.CRD().Name && row.State == v1alpha1.TargetInjected
		})
		watch := s.watches[kind]
		byKind, byAnyKind := s.injection.Selector.AsksFor(kind.Name), s.injection.Selector.AsksFor("")
		implied := defines && byAnyKind
		expected := byKind || implied
		switch {
		case watch.Problem == "", named:
		case !watch.Absent && expected:
			sum.add(kind.Name, "", "*", failed(v1alpha1.InjectionFailedReason, "%s", watch.Problem))
		case byKind, byAnyKind && !watch.Absent:
			sum.absent = append(sum.absent, fmt.Sprintf("no %s is injected, since %s", kind.Name, watch.Problem))
		}
	}
	sum.Warnings = append(sum.Warnings, sum.absent...)
}
