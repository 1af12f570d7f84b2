package selector

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// Rules returns the selector as rules that the guard looks up for a new slot, under the keys that
// config/components/guard/fill.yaml uses. The keys enforce the access rule: the guard looks up a namespace's keys
// only for slots that the namespace may write.
func (s Selector) Rules() map[string][]v1alpha1.TableRule {
	rules := map[string][]v1alpha1.TableRule{}
	if s.reference != (target.Reference{}) {
		rules["annotation "+s.reference.String()] = []v1alpha1.TableRule{{}}
	}
	scope := s.Tenant.Namespace
	if s.Tenant.Trusted {
		scope = "*"
	}
	for _, e := range s.entries {
		if e.Kind != "" && target.BuiltIn.Named(e.Kind) == nil {
			continue
		}
		key, rule := "other "+scope, v1alpha1.TableRule{Kind: e.Kind, Webhooks: e.Webhooks, Labels: requirements(e.LabelSelector)}
		switch {
		case e.Service != "":
			key = ServiceKey(types.NamespacedName{Namespace: s.Tenant.Namespace, Name: e.Service})
		case e.exact():
			key = "name " + scope + "/" + e.Name
		}
		// The key has the name only if that is exact and the entry names no Service.
		hasNameAndService := e.Name != "" && e.Service != ""
		if e.wildcard || hasNameAndService {
			rule.Name = "^" + strings.ReplaceAll(regexp.QuoteMeta(e.Name), `\*`, ".*") + "$"
		}
		rules[key] = append(rules[key], rule)
	}
	return rules
}

// ServiceKey returns the key of the rules for the slots that call a Service.
func ServiceKey(service types.NamespacedName) string { return "service " + service.String() }

func requirements(spec *v1alpha1.LabelSelector) []v1alpha1.LabelRequirement {
	if spec == nil {
		return nil
	}
	all := slices.Clone(spec.MatchExpressions)
	for _, key := range slices.Sorted(maps.Keys(spec.MatchLabels)) {
		all = append(all, v1alpha1.LabelRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []v1alpha1.LabelValue{spec.MatchLabels[key]}})
	}
	return all
}
