package ssa

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	fluxssa "github.com/fluxcd/pkg/ssa"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

const annotationsPath = "/metadata/annotations"

// edit is a change to one of cagraft's annotations. An empty value is an absent one.
type edit struct{ key, old, next string }

func annotationPath(key string) string {
	return annotationsPath + "/" + escape(key)
}

func (c change) edits(t *target.Target) []edit {
	all := []edit{
		{v1alpha1.InjectedByAnnotation, string(t.Marks), string(c.marks)},
		{v1alpha1.OverriddenAnnotation, string(t.Overridden), string(c.overridden)},
	}
	return slices.DeleteFunc(all, func(e edit) bool { return e.old == e.next })
}

// annotations are those that the change sets. Only a patch can remove one, which nobody owns.
func (c change) annotations(t *target.Target) map[string]string {
	set := map[string]string{}
	for _, e := range c.edits(t) {
		if e.next != "" {
			set[e.key] = e.next
		}
	}
	return set
}

// annotationsPatch must not undo what another installation has just marked.
func annotationsPatch(t *target.Target, c change) []operation {
	var tests, edits []operation
	for _, e := range c.edits(t) {
		path := annotationPath(e.key)
		test, next := operation{"test", path, e.old}, operation{"add", path, e.next}
		if e.old == "" {
			test.Value = absent
		}
		if e.next == "" {
			next = operation{Op: "remove", Path: path}
		}
		tests, edits = append(tests, test), append(edits, next)
	}
	if len(edits) > 0 && !t.Annotated {
		tests, edits = []operation{{"test", annotationsPath, absent}}, []operation{{"add", annotationsPath, c.annotations(t)}}
	}
	if !c.pinSlots {
		return edits
	}
	return append(tests, edits...)
}

// handOver gives the annotation cagraft.dev/overridden, as it was just written, to the deployer. Its next apply
// then removes it: nothing else would show that Git has lost a caBundle which the deployer no longer owns.
func (m *Manager) handOver(ctx context.Context, t *target.Target, c change) (*target.Target, error) {
	written := c.overridden
	lacksIt := func(slot target.Slot) bool { return slot.Deployer().Manager == written.Deployer() && !slot.Overrides() }
	// A change of the marks alone leaves the deployer the claims by which the annotation counts.
	stillCounts := len(c.values) == 0 && slices.ContainsFunc(t.Slots, target.Slot.Overrides)
	if written == "" || t.Overridden != written || stillCounts || !slices.ContainsFunc(t.Slots, lacksIt) {
		return t, nil
	}
	isDeployer := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == written.Deployer() && entry.Subresource == "" && slices.ContainsFunc(t.Slots, func(s target.Slot) bool {
			return s.Deployer().Manager == entry.Manager && s.Deployer().Operation == entry.Operation
		})
	}
	live := t.Ref().New()
	if err := m.client.Get(ctx, t.Ref().Object(), live); err != nil {
		return t, client.IgnoreNotFound(err)
	}
	// A deploy that came meanwhile has made the annotation out of date.
	latest, err := t.Kind.From(live)
	if err != nil || !latest.SameAs(t) {
		return cmp.Or(latest, t), err
	}
	var operations []operation
	for i, entry := range live.GetManagedFields() {
		if !isDeployer(entry) {
			continue
		}
		fields, err := fluxssa.SetToFields(*ownership.Owned(entry).Union(fieldpath.NewSet(ownership.OverriddenPath)))
		if err != nil {
			return latest, fmt.Errorf("cannot encode the fields of manager %q: %w", entry.Manager, err)
		}
		operations = append(operations, operation{"test", entryPath(i), entry}, operation{"replace", entryPath(i) + "/fieldsV1", &fields})
	}
	// A race that is lost here only costs the annotation.
	patched, err := m.patch(ctx, t, append([]operation{{"test", "/metadata/uid", t.UID}}, operations...))
	if err != nil {
		patched, err = m.diagnose(ctx, latest, err)
	}
	return patched, ignoreRace(err)
}
