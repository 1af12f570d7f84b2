package guard

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/selector"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// MaxTableSize leaves the table well within etcd's default limit.
	MaxTableSize = 1280 << 10
	// TenantShare is what a namespace that is not trusted may take, since the API server decodes the table for each write of a target.
	TenantShare = 32 << 10
)

// TableCRD is the definition of the kind InjectionTable.
var TableCRD = target.Ref{Kind: target.CRD, Name: "injectiontables." + v1alpha1.GroupVersion.Group}

// Injection is one with its latest bundle, which may be nil.
type Injection struct {
	*state.Injection
	Reading *state.Reading
}

// TableSpec returns what the guard gives new slots, in at most limit bytes, and the injections that are not whole in it.
func TableSpec(installation string, injections []Injection, limit int) (spec v1alpha1.InjectionTableSpec, omitted sets.Set[state.Key]) {
	spec.Bundles = map[string][]byte{}
	spec.Injections = []v1alpha1.TableInjection{{Name: dryRunInjection, Bundle: file(spec.Bundles, "\n")}}
	spec.Rules = map[string][]v1alpha1.TableRule{selector.ServiceKey(dryRunService(installation)): {{}}}

	entries := entriesOf(injections)
	omitted = fit(entries, limit)
	for _, e := range entries {
		if !e.hasRules {
			continue
		}
		for key, rules := range e.rules {
			for _, rule := range rules {
				rule.Injection = int32(len(spec.Injections)) //nolint:gosec // no cluster has 2^31 CAInjections
				spec.Rules[key] = append(spec.Rules[key], rule)
			}
		}
		if !e.hasBundles {
			e.TableInjection, e.bundles = v1alpha1.TableInjection{Name: e.Name}, nil
		}
		spec.Injections = append(spec.Injections, e.TableInjection)
		maps.Copy(spec.Bundles, e.bundles)
	}
	return spec, omitted
}

// entry is all that one injection would put into the table.
type entry struct {
	v1alpha1.TableInjection
	of      *state.Injection
	rules   map[string][]v1alpha1.TableRule
	bundles map[string][]byte
	// hasRules and hasBundles tell what has room. The rules go without the bundles
	// if need be, since they keep the injection's slots from those that rank lower.
	hasRules, hasBundles bool
}

// entriesOf returns those that could fill a slot, in the order in which they win one.
func entriesOf(injections []Injection) (entries []*entry) {
	for _, in := range injections {
		e := &entry{TableInjection: v1alpha1.TableInjection{Name: in.Key.InjectedBy()}, of: in.Injection, rules: in.Selector.Rules(), bundles: map[string][]byte{}}
		if in.Sourceless || len(e.rules) == 0 {
			continue
		}
		entries = append(entries, e)
		if !in.Guards() || in.Reading == nil || in.Reading.State.Bundle().Empty() {
			continue
		}
		e.Bundle, e.Servers = file(e.bundles, in.Reading.State.Bundle().PEM()), map[string]string{}
		for address, b := range in.Reading.State.ByServer() {
			e.Servers[address] = file(e.bundles, b.PEM())
		}
	}
	slices.SortFunc(entries, func(a, b *entry) int { return a.of.Compare(b.of) })
	return entries
}

// file puts a bundle among the others, and returns its key. Newlines fill its last
// group of base64, so that the guard can append a CA to it without decoding.
func file(bundles map[string][]byte, pem string) string {
	key := target.Digest(pem)
	bundles[key] = []byte(pem + strings.Repeat("\n", (3-len(pem)%3)%3))
	return key
}
