package ssa

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

// applyAsDeployer applies the fields that a CRD's deployer owns, as they are, and
// the bundle. The pin to the version keeps that from undoing a deploy.
func (m *Manager) applyAsDeployer(ctx context.Context, t *target.Target, c change) (written, error) {
	live, _, err := m.reread(ctx, t)
	if err != nil {
		return written{}, err
	}
	entry, found := deployerEntry(live, c.values[0].Slot.Deployer().Manager)
	if !found {
		reply, err := m.apply(ctx, t, c)
		return written{Target: reply}, err
	}

	desired := extract(live, ownership.Owned(entry))
	err = errors.Join(
		unstructured.SetNestedField(desired.Object, "", "metadata", ownership.BorrowedField),
		unstructured.SetNestedField(desired.Object, encode(c.values[0].Write.PEM()), slices.Concat(t.Kind.Config, []string{target.BundleField})...))
	if err != nil {
		return written{}, err
	}
	if annotations := c.annotations(t); len(annotations) > 0 {
		desired.SetAnnotations(labels.Merge(desired.GetAnnotations(), annotations))
	}
	// The resource manager has only to see that something differs.
	before := payload(t, c.values, func(d Decision) string { return d.Slot.Value() })
	reply, err := m.applyAs(ctx, entry.Manager, t.Ref(), before, desired)
	return written{Target: reply, borrowed: &entry}, err
}

// deployerEntry returns the entry to borrow, unless an apply under its name would change more than the bundle.
func deployerEntry(live *unstructured.Unstructured, deployer string) (entry metav1.ManagedFieldsEntry, found bool) {
	// The API server copies an apply by kubectl into that annotation.
	lastApplied := deployer == "kubectl" && live.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != ""
	if lastApplied || live.GetGenerateName() != "" {
		return entry, false
	}
	for _, entry := range live.GetManagedFields() {
		applied := entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
		// The paths of another version are not those of the object.
		if entry.Manager == deployer && applied && entry.APIVersion == live.GetAPIVersion() {
			return entry, true
		}
	}
	return entry, false
}

// extract returns the manifest whose apply owns exactly those fields of a live object,
// and changes none. It needs no schema, and so keeps what a newer Kubernetes has added.
func extract(live *unstructured.Unstructured, owned *fieldpath.Set) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: extractMap(live.Object, owned)}
	// These hold the entries of many managers. To own one as a whole is to have applied it empty.
	metadata, _ := u.Object["metadata"].(map[string]any)
	for _, name := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		path := fieldpath.MakePathOrDie("metadata", name)
		if owned.Has(path) && owned.WithPrefix(path[0]).WithPrefix(path[1]).Empty() {
			metadata[name] = nil
		}
	}
	u.SetGroupVersionKind(live.GroupVersionKind())
	u.SetName(live.GetName())
	u.SetUID(live.GetUID())
	u.SetResourceVersion(live.GetResourceVersion())
	return u
}

// extractMap gives null for an owned field that is not stored, such as a false.
func extractMap(live map[string]any, owned *fieldpath.Set) map[string]any {
	part := map[string]any{}
	for element := range owned.Members.All() {
		if element.FieldName != nil {
			part[*element.FieldName] = live[*element.FieldName]
		}
	}
	for element := range owned.Children.All() {
		if element.FieldName == nil {
			continue
		}
		name, below := *element.FieldName, owned.WithPrefix(element)
		switch child := live[name].(type) {
		case []any:
			part[name] = extractList(child, below)
		case map[string]any:
			part[name] = extractMap(child, below)
		default:
			part[name] = extractMap(nil, below)
		}
	}
	return part
}

// extractList is for a set, or a list with keys. Any other list is owned as a whole.
func extractList(live []any, owned *fieldpath.Set) []any {
	var part []any
	for _, item := range live {
		element, found := elementOf(item, owned)
		if !found {
			continue
		}
		if fields, isMap := item.(map[string]any); isMap && !owned.WithPrefix(element).Empty() {
			item = extractMap(fields, owned.WithPrefix(element))
		}
		part = append(part, item)
	}
	return part
}

// elementOf returns the member of a set that stands for an item of a list.
func elementOf(item any, owned *fieldpath.Set) (fieldpath.PathElement, bool) {
	fields, _ := item.(map[string]any)
	differs := func(key value.Field) bool { return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name])) }
	for element := range owned.Members.All() {
		byValue := element.Value != nil && value.Equals(*element.Value, value.NewValueInterface(item))
		byKey := element.Key != nil && !slices.ContainsFunc(*element.Key, differs)
		if byValue || byKey {
			return element, true
		}
	}
	return fieldpath.PathElement{}, false
}
