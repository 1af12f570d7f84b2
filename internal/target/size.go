package target

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"unicode/utf8"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
)

const (
	// StorageLimit is etcd's default for a request, less what goes with the object.
	// Past it, the API server stores a patched object without anyone's managedFields.
	StorageLimit = 1536<<10 - 8<<10
	// AnnotationsLimit leaves a sixteenth of the API server's limit for the deployer's next version.
	AnnotationsLimit = apivalidation.TotalAnnotationSizeLimitB / 16 * 15
	// sizeStep rounds a size up, so that a small change to a target changes no decision.
	sizeStep = 4 << 10
	// bundleOverhead is what the field around a bundle takes, in either encoding.
	bundleOverhead = 16
)

// Size is what a target takes without all that cagraft adds: bundles, annotations and its own claim.
type Size struct {
	// Stored is the size in etcd.
	Stored int
	// Annotations is that of their keys and values, which have a limit of their own.
	Annotations int
	// Data is that of the other keys of a Keyed target, which have one too.
	Data int
}

// StoredSize returns what so many bytes of PEM take in etcd. Webhook configurations and
// Keyed kinds are stored as protobuf, and all others as JSON, with the bundle in base64.
func (k *Kind) StoredSize(pem int) int {
	if k.List != "" || k.Keyed {
		return pem
	}
	return base64.StdEncoding.EncodedLen(pem)
}

// PEMSize undoes StoredSize.
func (k *Kind) PEMSize(stored int) int {
	if k.List != "" || k.Keyed {
		return stored
	}
	return base64.StdEncoding.DecodedLen(stored)
}

// ClaimSize bounds the managedFields entry that a write has until its release.
func (t *Target) ClaimSize() int {
	const entry, perSlot = 512, 80
	size := entry
	for _, slot := range t.Slots {
		size += perSlot + len(slot.Name)
	}
	return size
}

func (t *Target) readSize(u *unstructured.Unstructured, entries []metav1.ManagedFieldsEntry) {
	if len(t.Slots) == 0 {
		return
	}
	metadata := metav1.ObjectMeta{
		Name: t.Name, Labels: t.Labels, Annotations: u.GetAnnotations(), Finalizers: u.GetFinalizers(), OwnerReferences: u.GetOwnerReferences(),
		ManagedFields: slices.DeleteFunc(slices.Clone(entries), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == ownership.FieldManager }),
	}
	delete(metadata.Annotations, v1alpha1.InjectedByAnnotation)
	delete(metadata.Annotations, v1alpha1.OverriddenAnnotation)
	annotations := 0
	for key, value := range metadata.Annotations {
		annotations += len(key) + len(value)
	}

	body := maps.Clone(u.Object)
	delete(body, "metadata")
	stored := len(t.Slots) * bundleOverhead
	switch {
	case t.Kind.Keyed:
		stored += metadata.Size() + t.Size.Data
	case t.Kind.List != "":
		stored += metadata.Size() + webhooksSize(body)
	default:
		stored += EncodedSize(metadata) + jsonSize(body) - t.Kind.StoredSize(len(t.Slots[0].Value())) - repeatedSchemasSize(body)
	}
	t.Size = Size{Stored: roundUp(stored), Annotations: roundUp(annotations), Data: roundUp(t.Size.Data)}
}

func roundUp(size int) int { return (size + sizeStep - 1) / sizeStep * sizeStep }

// webhooksSize leaves their bundles out. A mutating webhook has each field of a validating one.
func webhooksSize(body map[string]any) int {
	var configuration admissionregistrationv1.MutatingWebhookConfiguration
	if runtime.DefaultUnstructuredConverter.FromUnstructured(body, &configuration) != nil {
		return jsonSize(body) // only a manifest can be malformed
	}
	for i := range configuration.Webhooks {
		configuration.Webhooks[i].ClientConfig.CABundle = nil
	}
	return configuration.Size()
}

// repeatedSchemasSize is what etcd is spared, since a CRD is stored with one schema if all its versions have the same.
func repeatedSchemasSize(body map[string]any) int {
	found, _, _ := unstructured.NestedFieldNoCopy(body, "spec", "versions")
	versions, _ := found.([]any)
	var first any
	for i, item := range versions {
		version, _ := item.(map[string]any)
		if i == 0 {
			first = version["schema"]
		} else if !reflect.DeepEqual(version["schema"], first) {
			return 0
		}
	}
	if first == nil {
		return 0
	}
	return (len(versions) - 1) * jsonSize(first)
}

// jsonSize measures decoded JSON as it would be encoded. To encode a large CRD at each of its events would cost more than all else.
func jsonSize(value any) (size int) {
	switch value := value.(type) {
	case string:
		return stringSize(value)
	case map[string]any:
		for key, item := range value {
			size += stringSize(key) + len(":,") + jsonSize(item)
		}
		return max(size+1, len("{}"))
	case []any:
		for _, item := range value {
			size += jsonSize(item) + len(",")
		}
		return max(size+1, len("[]"))
	}
	return EncodedSize(value)
}

// escapes has what JSON adds to each ASCII character.
var escapes = func() (added [utf8.RuneSelf]int) {
	for r := range added {
		added[r] = EncodedSize(string(rune(r))) - len(`"x"`)
	}
	return added
}()

func stringSize(s string) int {
	size := len(s) + len(`""`)
	for _, r := range s {
		switch {
		case r < utf8.RuneSelf:
			size += escapes[r]
		case r == '\u2028', r == '\u2029':
			size += len(`\u2028`) - utf8.RuneLen(r)
		}
	}
	return size
}

// EncodedSize is the length of a value as JSON.
func EncodedSize[T any](value T) int {
	encoded, _ := json.Marshal(value) // plain data cannot fail
	return len(encoded)
}
