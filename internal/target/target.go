package target

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/storage"
)

// BundleField is the one field of a spec that cagraft writes.
const BundleField = ownership.BundleField

// keptAnnotations are the only ones that a Target has. Others can be as large
// as the object.
var keptAnnotations = []string{
	v1alpha1.AllowedNamespacesAnnotation,
	InjectFromCertificate, InjectFromSecret, InjectFromAPIServer,
	ownership.HelmName, ownership.HelmNamespace, fluxForce, fluxSSA, fluxReconcile, clusterAPIInjects, argoSyncOptions,
}

// Ref names a target.
type Ref struct {
	Kind *Kind
	Name string
	// Namespace is empty but for a Keyed kind.
	Namespace string
}

func (r Ref) String() string { return path.Join(r.Kind.Name, r.Namespace) + "/" + r.Name }

// Object returns the namespace and name.
func (r Ref) Object() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// New returns an object that has nothing but this name.
func (r Ref) New() *unstructured.Unstructured {
	u := r.Kind.New()
	u.SetNamespace(r.Namespace)
	u.SetName(r.Name)
	return u
}

// Compare orders targets by kind and name.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Kind.Name, other.Kind.Name), cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name))
}

// Target is what selection and the policy need of one object. It is never
// changed once made.
type Target struct {
	metav1.ObjectMeta

	Kind  *Kind
	Slots []Slot
	// Skip says why there are no slots.
	Skip       Skip
	Marks      Marks
	Overridden Overridden
	// Annotated is set if it has any annotation, kept or not.
	Annotated bool
	// HasData is set for a Keyed one that has any key in its data.
	HasData bool
	// Managers has the manager of each managedFields entry, in order.
	Managers []string
	// FirstApplier is the manager whose apply made the entry BeforeFirstApply, if that can be told.
	FirstApplier string
	// Borrowed is set from a write under the deployer's name until its release.
	Borrowed *ownership.Borrowed
	// Size is zero without a slot.
	Size Size
	// Versions is zero but for a CRD.
	Versions storage.Versions
	// Unavailable is zero but for an APIService that has the condition Available=False.
	Unavailable Unavailable
}

// Slot is one place that takes a caBundle.
type Slot struct {
	Kind *Kind
	// Name and Index are those of the list entry, if the kind has a list.
	Name  string
	Index int
	Address
	// Config is the map around the caBundle, without it.
	Config map[string]any
	ownership.Owners
	Mark Mark
	// HasField is set if there is a caBundle, even an empty one, as only a manifest can have.
	HasField bool

	// Many slots hold the same bundle, so they share one copy.
	value unique.Handle[string]
	// overridden is that of the target, if it holds for this slot.
	overridden Overridden
}

// Value returns the slot's caBundle, decoded.
func (s Slot) Value() string {
	if s.value == (unique.Handle[string]{}) {
		return ""
	}
	return s.value.Value()
}

// Path is the JSON pointer to the map around the slot's caBundle.
func (s Slot) Path() string {
	if s.Kind.List == "" {
		return "/" + strings.Join(s.Kind.Config, "/")
	}
	return fmt.Sprintf("/%s/%d/%s", s.Kind.List, s.Index, strings.Join(s.Kind.Config, "/"))
}

// Describe names the slot within its target.
func (s Slot) Describe() string {
	if s.Kind.Keyed {
		return "the key " + s.Name
	}
	if s.Kind.List == "" {
		return "the " + BundleField
	}
	return "the " + BundleField + " of webhook " + strconv.Quote(s.Name)
}

// Ref returns the target's kind and name.
func (t *Target) Ref() Ref { return Ref{t.Kind, t.Name, t.Namespace} }

// Slot returns the slot of that name, which is empty for a kind that has only one.
func (t *Target) Slot(name string) (slot Slot, found bool) {
	if i := slices.IndexFunc(t.Slots, func(s Slot) bool { return s.Name == name }); i >= 0 {
		return t.Slots[i], true
	}
	return Slot{}, false
}

// NameOf names one of its slots in a list.
func (t *Target) NameOf(slot Slot) string {
	if slot.Name == "" {
		return t.Ref().String()
	}
	return t.Ref().String() + " (" + slot.Name + ")"
}

// GetObjectKind lets an informer store a Target.
func (t *Target) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject needs no copy of what never changes.
func (t *Target) DeepCopyObject() runtime.Object { return t }

// From reduces an object of the kind to a Target.
func (k *Kind) From(u *unstructured.Unstructured) (*Target, error) {
	t := &Target{Kind: k, ObjectMeta: metav1.ObjectMeta{
		Name:              u.GetName(),
		UID:               u.GetUID(),
		ResourceVersion:   u.GetResourceVersion(),
		DeletionTimestamp: u.GetDeletionTimestamp(),
		Labels:            u.GetLabels(),
	}}
	annotations := u.GetAnnotations()
	for _, key := range keptAnnotations {
		if value, ok := annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&t.ObjectMeta, key, value)
		}
	}
	t.Annotated = len(annotations) > 0
	if k.Keyed {
		t.Namespace = u.GetNamespace()
		// cainjector's annotations pass no access rule, and are not for these.
		maps.DeleteFunc(t.Annotations, func(key, _ string) bool { return slices.Contains(InjectorAnnotations, key) })
		t.readKey(u)
	} else {
		t.readSlots(u.Object)
		t.readMarks(annotations[v1alpha1.InjectedByAnnotation])
	}
	if k == CRD {
		t.Versions = storage.Read(u)
	}
	if k == APIService {
		t.Unavailable = readUnavailable(u)
	}
	if k == CRD && len(t.Slots) == 0 {
		t.Skip.Service = t.Versions.Record.Service
	}

	entries := u.GetManagedFields()
	if k == CRD && u.GetGenerateName() == "" {
		borrowed, err := ownership.FindBorrowed(entries, &k.Layout)
		if err != nil {
			return nil, err
		}
		// All else is read from the entry as it will be after the release.
		if borrowed != nil {
			t.Borrowed, entries[borrowed.Index].FieldsV1 = borrowed, borrowed.Released
		}
	}
	t.readOwners(entries, u.Object)
	if !k.Keyed {
		t.readOverridden(annotations[v1alpha1.OverriddenAnnotation], entries)
	}
	t.readSize(u, entries)
	return t, nil
}

func (t *Target) readOwners(entries []metav1.ManagedFieldsEntry, content map[string]any) {
	for _, entry := range entries {
		t.Managers = append(t.Managers, entry.Manager)
	}
	t.FirstApplier = ownership.FirstApplier(entries)

	names := make([]string, len(t.Slots))
	for i, slot := range t.Slots {
		names[i] = slot.Name
	}
	object := ownership.Object{Layout: &t.Kind.Layout, Content: content, Origins: t.origins(), Entries: entries}
	for i, owners := range object.Owners(names) {
		t.Slots[i].Owners = owners
	}
}

func (t *Target) readSlots(object map[string]any) {
	entries := []any{object}
	if t.Kind.List != "" {
		entries, _ = object[t.Kind.List].([]any)
	}
	for index, item := range entries {
		entry, _ := item.(map[string]any)
		found, _, _ := unstructured.NestedFieldNoCopy(entry, t.Kind.Config...)
		config, ok := found.(map[string]any)
		if !ok {
			continue
		}
		if t.Kind.refuses != nil {
			if skip := t.Kind.refuses(config); skip != nil {
				t.Skip = *skip
				return
			}
		}
		// Only a manifest can have one that is not base64, and that is a placeholder.
		value, _ := base64.StdEncoding.DecodeString(stringAt(config, BundleField))
		slot := Slot{
			Kind:     t.Kind,
			Name:     stringAt(entry, "name"),
			Index:    index,
			Address:  addressOf(config),
			Config:   maps.Clone(config),
			HasField: config[BundleField] != nil,
			value:    unique.Make(string(value)),
		}
		delete(slot.Config, BundleField)
		t.Slots = append(t.Slots, slot)
	}
	if len(t.Slots) == 0 {
		t.Skip = t.Kind.noSlot
	}
}

func stringAt(object map[string]any, path ...string) string {
	s, _, _ := unstructured.NestedString(object, path...)
	return s
}
