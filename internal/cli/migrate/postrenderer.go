package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// spareWebhooks is how many a later version may add, and still lose their placeholders.
const spareWebhooks = 2

// patch is an entry of a Kustomization's spec.patches, or of a HelmRelease's post-renderer.
type patch struct {
	Target patchTarget `json:"target"`
	Patch  string      `json:"patch"`
}

type patchTarget struct {
	Kind               string `json:"kind"`
	Name               string `json:"name"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// PostRenderers returns, for each deployer, the part of its spec that takes the placeholders out of its targets.
// A live target does not show whether its manifest has one, so there each annotated target counts.
func PostRenderers(targets []*target.Target) (string, error) {
	byOrigin := map[ownership.Origin][]patch{}
	for _, t := range slices.SortedFunc(slices.Values(targets), func(a, b *target.Target) int { return a.Ref().Compare(b.Ref()) }) {
		if mayHavePlaceholder(t) {
			byOrigin[t.Origin()] = append(byOrigin[t.Origin()], patchesFor(t)...)
		}
	}
	var out strings.Builder
	for _, origin := range slices.SortedFunc(maps.Keys(byOrigin), func(a, b ownership.Origin) int { return cmp.Compare(a.String(), b.String()) }) {
		patches := map[string][]patch{"patches": byOrigin[origin]}
		document, err := yaml.Marshal(map[string][]map[string]map[string][]patch{"postRenderers": {{"kustomize": patches}}})
		if origin.Kind == ownership.Kustomization {
			document, err = yaml.Marshal(patches)
		}
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&out, "---\n# In the spec of %s.\n%s", text.Line(cmp.Or(origin.String(), "the HelmRelease"), 600), document)
	}
	return out.String(), nil
}

// mayHavePlaceholder is false for a target with a CA of its own, which nothing injects.
func mayHavePlaceholder(t *target.Target) bool {
	annotated, live := t.InjectorAnnotation() != "", t.UID != ""
	hasField := slices.ContainsFunc(t.Slots, func(s target.Slot) bool { return s.HasField })
	ownCA := slices.ContainsFunc(t.Slots, func(s target.Slot) bool { return bundle.Usable(s.Value()) })
	switch {
	case t.Kind.Keyed:
		return false
	case live:
		injected := annotated && len(t.Slots) > 0
		return injected || slices.ContainsFunc(t.Slots, target.Slot.Overrides)
	case annotated:
		return hasField
	}
	return hasField && !ownCA
}

// patchesFor returns patches that pass whatever a later version drops. A patch fails on a
// path that is missing, and has no conditions, so each first makes what it is to remove.
func patchesFor(t *target.Target) []patch {
	all := patchTarget{Kind: t.Kind.Name, Name: regexp.QuoteMeta(t.Name)}
	merge := func(metadata, body string) patch {
		return patch{all, fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: any%s}\n%s", t.Kind.GVK().GroupVersion(), t.Kind.Name, metadata, body)}
	}
	config := "/" + strings.Join(t.Kind.Config, "/")
	switch {
	case t.Kind.List != "":
		// With padding behind the webhooks, each index exists. The first patch sees to it that the list does.
		count := 1 + len(t.Slots) + spareWebhooks
		var operations strings.Builder
		operations.WriteString(strings.Repeat("- {op: add, path: /webhooks/-, value: {clientConfig: {}}}\n", count))
		for i := range count {
			operations.WriteString(remove(fmt.Sprint("/webhooks/", i, config)))
		}
		operations.WriteString(strings.Repeat("- {op: remove, path: /webhooks/-1}\n", count))
		return []patch{
			merge("", "webhooks: [{name: padding, clientConfig: {url: none}}]\n"),
			{all, operations.String()},
			merge("", "webhooks: [{name: padding, $patch: delete}]\n"),
		}
	case t.Kind == target.CRD:
		// The strategy goes into an annotation for a moment, by which a patch can select.
		converted := all
		converted.AnnotationSelector = "strategy.cagraft.dev=Webhook"
		return []patch{
			{all, "- {op: copy, from: /spec/conversion, path: /conversion}\n"},
			merge(", annotations: {strategy.cagraft.dev: None}", "spec: {conversion: {padding: true}}\n"),
			{all, "- {op: copy, from: /spec/conversion/strategy, path: /metadata/annotations/strategy.cagraft.dev}\n- {op: move, from: /conversion, path: /spec/conversion}\n"},
			{converted, remove(config)},
			{all, "- {op: remove, path: /metadata/annotations/strategy.cagraft.dev}\n"},
		}
	}
	return []patch{{all, remove(config)}}
}

func remove(config string) string {
	return fmt.Sprintf("- {op: add, path: %[1]s/caBundle, value: ''}\n- {op: remove, path: %[1]s/caBundle}\n", config)
}
