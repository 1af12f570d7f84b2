package selector

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/target"
)

// Index finds, among many selectors, the few that may select a slot. The zero value is empty.
type Index[T any] struct {
	byHint map[hint][]T
}

// hint is a property that every slot which an entry selects must have. The zero value fits all slots.
type hint struct {
	part  part
	value string
}

type part int

const (
	anything part = iota
	service
	webhook
	targetName
	label
	namePrefix
	nameSuffix
)

// Add files an item under each entry of its selector.
func (x *Index[T]) Add(s Selector, item T) {
	if x.byHint == nil {
		x.byHint = map[hint][]T{}
	}
	hints := sets.New[hint]()
	for _, e := range s.entries {
		hints.Insert(e.hints(s.Tenant.Namespace)...)
	}
	for h := range hints {
		x.byHint[h] = append(x.byHint[h], item)
	}
}

// Candidates yields each item that selects the slot, and some that do not.
func (x *Index[T]) Candidates(t *target.Target, slot target.Slot) iter.Seq[T] {
	hints := []hint{
		{anything, ""}, {service, slot.Service.String()}, {service, "/" + slot.Service.Name}, {webhook, slot.Name}, {targetName, t.Name},
	}
	for key, value := range t.Labels {
		hints = append(hints, hint{label, key + "=" + value})
	}
	for i := range len(t.Name) {
		hints = append(hints, hint{namePrefix, t.Name[:i+1]}, hint{nameSuffix, t.Name[i:]})
	}
	return func(yield func(T) bool) {
		for _, h := range hints {
			for _, item := range x.byHint[h] {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// hints takes the part of an entry that is likely to fit the fewest slots. A manifest may have no namespace yet.
func (e *entry) hints(namespace string) []hint {
	prefix, _, _ := strings.Cut(e.Name, "*")
	suffix := e.Name[strings.LastIndex(e.Name, "*")+1:]
	switch {
	case e.Service != "":
		return []hint{{service, namespace + "/" + e.Service}}
	case len(e.Webhooks) > 0:
		var hints []hint
		for _, name := range e.Webhooks {
			hints = append(hints, hint{webhook, name})
		}
		return hints
	case e.exact():
		return []hint{{targetName, e.Name}}
	case len(prefix) > len(suffix):
		return []hint{{namePrefix, prefix}}
	case suffix != "":
		return []hint{{nameSuffix, suffix}}
	case e.LabelSelector != nil && len(e.LabelSelector.MatchLabels) > 0:
		key := slices.Min(slices.Collect(maps.Keys(e.LabelSelector.MatchLabels)))
		return []hint{{label, key + "=" + string(e.LabelSelector.MatchLabels[key])}}
	}
	return []hint{{anything, ""}}
}
