package ownership

import (
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// BundleField is the one field of a spec that cagraft writes.
const BundleField = "caBundle"

// Layout says where the objects of one kind keep their slots.
type Layout struct {
	// List is the list whose named entries are the slots. Without one, the
	// object is its only slot.
	List string
	// Config is the path, within a slot, to the map that has the caBundle.
	Config []string
	// BetaConfig replaces Config in managedFields written through v1beta1.
	BetaConfig []string
	// Roots are the fields that go with the slot, if it is no list entry.
	Roots [][]string
	// Required are the fields, beside its address, that a slot cannot be without.
	Required [][]string
	// Keyed is set if the slot is a key of the map at Config, and a label names that key. No claim can block the removal
	// of such a slot.
	Keyed bool
}

// Without takes fields out of what an entry owns. A list that has lost its last entry goes too,
// since Kubernetes 1.21 takes the owner of a bare list to own all that is in it.
func (l *Layout) Without(owned, fields *fieldpath.Set) *fieldpath.Set {
	kept, list := owned.Difference(fields), extend(nil, l.List)
	if l.List != "" && below(kept, list).Empty() && !below(owned, list).Empty() {
		return kept.Difference(fieldpath.NewSet(list))
	}
	return kept
}

// place is where one slot is.
type place struct {
	*Layout
	name string
}

// bundlePath returns the path of the bundle below a config.
func (p place) bundlePath(config fieldpath.Path) fieldpath.Path {
	if p.Keyed {
		return extend(config, p.name)
	}
	return extend(config, BundleField)
}

// bundleFootprint is all that writing only the caBundle can claim.
func (p place) bundleFootprint(config fieldpath.Path) *fieldpath.Set {
	if p.List == "" {
		return fieldpath.NewSet(p.bundlePath(config))
	}
	return fieldpath.NewSet(p.keyPath(), extend(p.keyPath(), "name"), config, extend(config, BundleField))
}

// roots are the fields that an upgrade drops in order to remove the slot.
func (p place) roots() []fieldpath.Path {
	if p.List != "" {
		return []fieldpath.Path{p.keyPath()}
	}
	if p.Keyed {
		return []fieldpath.Path{p.bundlePath(p.configPath("")), extend(nil, "metadata", "labels", v1alpha1.InjectKeyLabel)}
	}
	var roots []fieldpath.Path
	for _, root := range p.Roots {
		roots = append(roots, extend(nil, root...))
	}
	return roots
}

func (p place) keyPath() fieldpath.Path {
	if p.List == "" {
		return nil
	}
	return fieldpath.MakePathOrDie(p.List, fieldpath.KeyByFields("name", p.name))
}

func (p place) configPath(apiVersion string) fieldpath.Path {
	if p.beta(apiVersion) {
		return extend(nil, p.BetaConfig...)
	}
	return extend(p.keyPath(), p.Config...)
}

func (p place) beta(apiVersion string) bool {
	return p.BetaConfig != nil && strings.HasSuffix(apiVersion, "/v1beta1")
}
