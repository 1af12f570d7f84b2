package selector

import (
	"cmp"
	"slices"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// SourceKey is a key of a Secret or ConfigMap that a CAInjection reads. An empty Key stands for all.
type SourceKey struct {
	Kind      *target.Kind
	Name, Key string
}

// selectKey is Select for a ConfigMap or a Secret.
func (s Selector) selectKey(t *target.Target) Selection {
	var wanted, named bool
	for i := range s.entries {
		if e := &s.entries[i]; e.matches(t) {
			wanted, named = true, named || e.exact()
		}
	}
	allowed := s.Tenant.MayWrite(t, target.Slot{})
	switch {
	case !wanted:
		return Selection{}
	case !allowed && !named:
		return Selection{Withheld: true}
	case !allowed:
		// Do not tell this tenant whether or why the target lacks a slot.
		return Selection{Denied: []target.Slot{{Kind: t.Kind, Name: t.Labels[v1alpha1.InjectKeyLabel]}}}
	case t.DeletionTimestamp != nil:
		return terminating
	case len(t.Slots) == 0:
		return Selection{Skip: &t.Skip}
	case s.reads(t):
		return Selection{Skip: &target.Skip{
			Reason: v1alpha1.InvalidTargetReason, Fails: true,
			Message: "its key is also a source of this CAInjection, so a replaced CA would never leave the bundle; inject into another object or key",
		}}
	}
	return Selection{Slots: t.Slots}
}

func (s Selector) reads(t *target.Target) bool {
	return t.Namespace == s.Tenant.Namespace && slices.ContainsFunc(s.Sources, func(source SourceKey) bool {
		if source.Kind != t.Kind || source.Name != t.Name {
			return false
		}
		return source.Key == "" || source.Key == t.Slots[0].Name
	})
}

// SourceKeys returns the keys that spec.sources reads. It leaves out Certificates, because their Secrets have a type
// that cannot be a target.
func SourceKeys(sources []v1alpha1.Source) (keys []SourceKey) {
	for _, source := range sources {
		switch {
		case source.Secret != nil:
			keys = append(keys, SourceKey{target.Secret, source.Secret.Name, cmp.Or(source.Secret.Key, v1alpha1.DefaultKey)})
		case source.ConfigMap != nil:
			keys = append(keys, SourceKey{target.ConfigMap, source.ConfigMap.Name, cmp.Or(source.ConfigMap.Key, v1alpha1.DefaultKey)})
		case source.SelfSigned != nil:
			keys = append(keys, SourceKey{Kind: target.Secret, Name: source.SelfSigned.SecretName})
		}
	}
	return keys
}
