// Package table makes an installation's InjectionTable, and reads its records back. All of it is pure.
package table

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// MaxSize leaves the table well within etcd's default limit.
const MaxSize = 1280 << 10

// Input is all that goes into a table.
type Input struct {
	Installation string
	Controller   v1alpha1.TableController
	// Guard is set if the table is to fill new slots.
	Guard      bool
	Injections []Injection
	Records    map[target.Ref]state.Records
	// Verdicts are those of the annotations.
	Verdicts map[state.Key][]v1alpha1.ServerStatus
}

// Injection is one with its latest bundle, which may be nil.
type Injection struct {
	*state.Injection
	Bundle *state.Bundle
}

// part is a piece of the table that fits as a whole, or is left out.
type part struct {
	of   state.Key
	size int
	// bundles count once, however many parts have them.
	bundles map[string][]byte
	addTo   func(*v1alpha1.InjectionTableSpec)
}

// Build returns a table of at most limit bytes, and the injections that are not whole in it.
func Build(in Input, limit int) (spec v1alpha1.InjectionTableSpec, omitted sets.Set[state.Key]) {
	var parts []part
	if in.Guard {
		spec, parts = rules(in)
	}
	spec.Controller = in.Controller
	parts = slices.Concat(parts, records(in.Records), verdicts(in.Verdicts))

	omitted, closed := sets.New[state.Key](), sets.New[string]()
	for _, p := range inTurns(parts) {
		size := p.size + newBundlesSize(p, spec.Bundles)
		// What comes later in a namespace ranks lower, and must not get the slots of what was left out.
		if size > limit || closed.Has(p.of.Namespace) {
			omitted.Insert(p.of)
			closed.Insert(p.of.Namespace)
			continue
		}
		limit -= size
		if spec.Bundles == nil && len(p.bundles) > 0 {
			spec.Bundles = map[string][]byte{}
		}
		maps.Copy(spec.Bundles, p.bundles)
		p.addTo(&spec)
	}
	dropUnranked(&spec)
	return spec, omitted
}

func verdicts(all map[state.Key][]v1alpha1.ServerStatus) (parts []part) {
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b state.Key) int { return cmp.Compare(a.Name, b.Name) }) {
		parts = append(parts, part{of: key, size: sizeOf(key.Name) + sizeOf(all[key]), addTo: func(spec *v1alpha1.InjectionTableSpec) {
			if spec.Verdicts == nil {
				spec.Verdicts = map[string][]v1alpha1.ServerStatus{}
			}
			spec.Verdicts[key.Name] = all[key]
		}})
	}
	return parts
}

// inTurns orders the parts by how much their namespace has taken with them, so that whoever wants most goes without.
func inTurns(parts []part) []part {
	taken, bundles := map[string]int{}, map[string]map[string][]byte{}
	ends, order := make([]int, len(parts)), make([]int, len(parts))
	for i, p := range parts {
		namespace := p.of.Namespace
		if bundles[namespace] == nil {
			bundles[namespace] = map[string][]byte{}
		}
		taken[namespace] += p.size + newBundlesSize(p, bundles[namespace])
		maps.Copy(bundles[namespace], p.bundles)
		ends[i], order[i] = taken[namespace], i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(ends[a], ends[b]) })
	sorted := make([]part, len(parts))
	for i, index := range order {
		sorted[i] = parts[index]
	}
	return sorted
}

func newBundlesSize(p part, known map[string][]byte) (size int) {
	for key, value := range p.bundles {
		if known[key] == nil {
			size += len(key) + len(`"":"",`) + base64.StdEncoding.EncodedLen(len(value))
		}
	}
	return size
}

// file puts a value among the bundles, and returns its key.
func file(bundles map[string][]byte, value string) string {
	key := fmt.Sprintf("%.12x", sha256.Sum256([]byte(value)))
	bundles[key] = []byte(value)
	return key
}

func sizeOf[T any](value T) int {
	encoded, _ := json.Marshal(value) // plain data cannot fail
	return len(encoded) + 1
}
