package ssa

import (
	"context"
	"fmt"
	"slices"

	fluxssa "github.com/fluxcd/pkg/ssa"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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

// remember has the change note what it overrides, if there is room beside the bundles and marks.
func (m *Manager) remember(t *target.Target, c change, ours func(target.Slot) bool) change {
	if t.Kind.Keyed {
		return c
	}
	var overridden []target.Slot
	for _, d := range c.values {
		// A write that the guard has undone leaves the deployer a claim on our value.
		isOurs := len(d.Slot.Marks) > 0
		if ours != nil {
			isOurs = ours(d.Slot)
		}
		if !isOurs {
			overridden = append(overridden, d.Slot)
		}
	}
	c.overridden = t.Override(overridden)
	if t.Size.Annotations+len(c.marks)+len(c.overridden) > marksLimit || m.checkSize(t, c) != nil {
		c.overridden = ""
	}
	return c
}

// HandOver gives the annotation cagraft.dev/overridden to the deployer, whose next apply then removes
// it. Nothing else would show that Git has lost a caBundle which the deployer no longer owns.
func (m *Manager) HandOver(ctx context.Context, t *target.Target) (*target.Target, error) {
	heirs := sets.New[string]()
	for _, slot := range t.Slots {
		guardFollows := slot.Deployed() && len(slot.Marks) > 0
		if slot.Overrides() && slot.Deployer().Applied() && !guardFollows {
			heirs.Insert(slot.Deployer().Manager)
		}
	}
	if len(heirs.Delete(t.OverriddenBy...)) == 0 || t.Claimed() {
		return t, nil
	}
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()
	live, latest, err := m.reread(ctx, t)
	if err != nil {
		return latest, ignoreRace(err)
	}
	var operations []operation
	for i, entry := range live.GetManagedFields() {
		if !heirs.Has(entry.Manager) || entry.Operation != metav1.ManagedFieldsOperationApply || entry.Subresource != "" {
			continue
		}
		fields, err := fluxssa.SetToFields(*ownership.Owned(entry).Union(fieldpath.NewSet(ownership.OverriddenPath)))
		if err != nil {
			return latest, fmt.Errorf("cannot encode the fields of manager %q: %w", entry.Manager, err)
		}
		operations = append(operations, operation{"test", entryPath(i), entry}, operation{"replace", entryPath(i) + "/fieldsV1", &fields})
	}
	return m.patchOrRetry(ctx, latest, operations)
}
