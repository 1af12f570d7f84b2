package guard

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// part is the rules or the bundles of an entry.
type part struct {
	*entry
	// fits is the field of the entry to set.
	fits *bool
	size int
	// bundles count once, however many parts have them.
	bundles map[string][]byte
	// end is how much its namespace has taken with it.
	end int
}

// fit decides which parts have room, and returns the injections that lack one. Whoever wants most goes without.
func fit(entries []*entry, limit int) (omitted sets.Set[state.Key]) {
	var parts []part
	for _, e := range entries {
		parts = append(parts, part{entry: e, fits: &e.hasRules, size: sizeOf(e.rules) + sizeOf(e.Name)})
	}
	for _, e := range entries {
		parts = append(parts, part{entry: e, fits: &e.hasBundles, size: sizeOf(e.TableInjection) - len(e.Name), bundles: e.bundles})
	}
	namespaces := map[string]*usage{}
	for i, p := range parts {
		namespace := p.of.Key.Namespace
		namespaces[namespace] = cmp.Or(namespaces[namespace], &usage{bundles: sets.New[string]()})
		parts[i].end = namespaces[namespace].add(p)
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.end, b.end) })

	omitted, closed, all := sets.New[state.Key](), sets.New[string](), usage{bundles: sets.New[string]()}
	for _, p := range parts {
		key := p.of.Key
		pastShare := p.end > TenantShare && key.Kind == state.CAInjection && !p.of.Selector.Tenant.Trusted
		// What comes later in a namespace ranks lower, and must not get the slots of what was left out.
		if pastShare || closed.Has(key.Namespace) || all.with(p) > limit {
			omitted.Insert(key)
			closed.Insert(key.Namespace)
			continue
		}
		all.add(p)
		*p.fits = true
	}
	return omitted
}

// usage is what some parts take together.
type usage struct {
	size    int
	bundles sets.Set[string]
}

func (u *usage) with(p part) int {
	size := u.size + p.size
	for key, value := range p.bundles {
		if !u.bundles.Has(key) {
			size += sizeOf(key) + base64.StdEncoding.EncodedLen(len(value)) + len(`"",`)
		}
	}
	return size
}

func (u *usage) add(p part) int {
	u.size = u.with(p)
	u.bundles.Insert(slices.Collect(maps.Keys(p.bundles))...)
	return u.size
}

// sizeOf counts the comma after the value too.
func sizeOf[T any](value T) int { return target.EncodedSize(value) + len(",") }
