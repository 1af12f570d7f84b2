// Package selector says which slots a CAInjection or an annotation selects, and may write.
package selector

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// Selector is a compiled spec.targets. The zero value selects nothing.
type Selector struct {
	Tenant Tenant
	// Sources are the keys that the injection reads, and must therefore not write.
	Sources []SourceKey
	entries []entry
	// reference replaces the entries and the access rule.
	reference target.Reference
}

type entry struct {
	v1alpha1.TargetSelector

	wildcard, keyed bool
	labels          labels.Selector
}

// New compiles spec.targets. It repeats the CRD's CEL rules, which
// old API servers ignore.
func New(tenant Tenant, targets []v1alpha1.TargetSelector) (Selector, error) {
	s := Selector{Tenant: tenant}
	for i, spec := range targets {
		e, err := compile(spec)
		if err != nil {
			return Selector{}, fmt.Errorf("spec.targets[%d]: %w", i, err)
		}
		if e.keyed {
			e.Namespace = cmp.Or(e.Namespace, tenant.Namespace)
		}
		s.entries = append(s.entries, e)
	}
	return s, nil
}

// ForReference selects all slots of the targets that have one of cainjector's annotations.
// Whoever may annotate a target could write its caBundle too, so no access rule applies.
func ForReference(reference target.Reference) Selector { return Selector{reference: reference} }

func compile(spec v1alpha1.TargetSelector) (entry, error) {
	e := entry{TargetSelector: spec, wildcard: strings.Contains(spec.Name, "*"), keyed: target.Keyed.Named(spec.Kind) != nil, labels: labels.Everything()}
	hasWebhooks := spec.Kind == "" || strings.HasSuffix(spec.Kind, "WebhookConfiguration")
	switch {
	case spec.Service == "" && spec.Name == "" && spec.LabelSelector == nil:
		return e, errors.New("set at least one of service, name and labelSelector")
	case spec.Name != "" && strings.Trim(spec.Name, "*") == "":
		return e, errors.New("a bare * would select every target; add part of the name, or use service or labelSelector")
	case e.keyed && spec.Service != "", !e.keyed && spec.Namespace != "":
		return e, errors.New("namespace is only for the kinds ConfigMap and Secret, and service is only for the other kinds; remove the field, or change kind")
	case !hasWebhooks && len(spec.Webhooks) > 0:
		return e, errors.New("only webhook configurations have named webhooks; remove webhooks or change kind")
	}

	// With no run of stars, each step of a match uses up a character of the name.
	for strings.Contains(e.Name, "**") {
		e.Name = strings.ReplaceAll(e.Name, "**", "*")
	}
	if spec.LabelSelector != nil {
		var err error
		e.labels, err = CompileLabels(spec.LabelSelector)
		if err != nil {
			return e, fmt.Errorf("correct the labelSelector: %w", err)
		}
		if e.labels.Empty() {
			return e, errors.New("an empty selector would select every target; add matchLabels or matchExpressions")
		}
	}
	return e, nil
}

// CompileLabels compiles a label selector. An empty selector matches everything.
func CompileLabels(spec *v1alpha1.LabelSelector) (labels.Selector, error) {
	var all []metav1.LabelSelectorRequirement
	for key, value := range spec.MatchLabels {
		all = append(all, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{string(value)}})
	}
	// A fixed order makes the error the same each time.
	slices.SortFunc(all, func(a, b metav1.LabelSelectorRequirement) int { return strings.Compare(a.Key, b.Key) })
	for _, r := range spec.MatchExpressions {
		requirement := metav1.LabelSelectorRequirement{Key: r.Key, Operator: r.Operator}
		for _, value := range r.Values {
			requirement.Values = append(requirement.Values, string(value))
		}
		all = append(all, requirement)
	}
	return metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: all})
}

func (e *entry) exact() bool {
	return e.Name != "" && !e.wildcard && !strings.Contains(e.Namespace, "*")
}

func (e *entry) matchesName(t *target.Target) bool {
	switch {
	case e.Kind != "" && e.Kind != t.Kind.Name, len(e.Webhooks) > 0 && t.Kind.List == "":
		return false
	case e.keyed != t.Kind.Keyed, e.keyed && !e.inNamespace(t):
		return false
	case e.wildcard:
		return MatchWildcard(e.Name, t.Name)
	default:
		return e.Name == "" || e.Name == t.Name
	}
}

// inNamespace reports whether the target is in the entry's namespace. A manifest that has no namespace yet matches any.
func (e *entry) inNamespace(t *target.Target) bool {
	return e.Namespace == "" || t.Namespace == "" || MatchWildcard(e.Namespace, t.Namespace)
}

// Names reports whether an entry asks for the target by its exact name.
func (s Selector) Names(t *target.Target) bool {
	for i := range s.entries {
		if e := &s.entries[i]; e.exact() && e.matchesName(t) {
			return true
		}
	}
	return false
}

// Services returns the Services that the entries name.
func (s Selector) Services() []types.NamespacedName {
	var services []types.NamespacedName
	for _, e := range s.entries {
		if e.Service != "" {
			services = append(services, types.NamespacedName{Namespace: s.Tenant.Namespace, Name: e.Service})
		}
	}
	return services
}

// AsksFor reports whether an entry names that kind. Pass "" to ask for entries that name no kind, and so fit any.
func (s Selector) AsksFor(kind string) bool {
	return slices.ContainsFunc(s.entries, func(e entry) bool { return e.Kind == kind })
}

// Missing returns the entries whose exact name no target has, or whose kind is unknown.
func (s Selector) Missing(kinds target.Kinds, lookup func(target.Ref) *target.Target) []v1alpha1.TargetSelector {
	var missing []v1alpha1.TargetSelector
	for _, e := range s.entries {
		unknownKind := e.Kind != "" && kinds.Named(e.Kind) == nil
		if !e.exact() && !unknownKind {
			continue
		}
		exists := slices.ContainsFunc(kinds, func(k *target.Kind) bool {
			t := lookup(target.Ref{Kind: k, Name: e.Name, Namespace: e.Namespace})
			return t != nil && e.matchesName(t)
		})
		listed := slices.ContainsFunc(missing, func(m v1alpha1.TargetSelector) bool {
			return m.Kind == e.Kind && m.Namespace == e.Namespace && m.Name == e.Name
		})
		if !exists && !listed {
			missing = append(missing, e.TargetSelector)
		}
	}
	return missing
}
