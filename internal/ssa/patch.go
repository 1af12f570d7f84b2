package ssa

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// knownFields spares the API server a second parse of each write, in search of
// misspelt fields that ours cannot have.
const knownFields = client.FieldValidation(metav1.FieldValidationIgnore)

// operation is one step of a JSON patch (RFC 6902).
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func (m *Manager) patch(ctx context.Context, t *target.Target, operations []operation, opts ...client.PatchOption) (*target.Target, error) {
	body, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	u := t.Ref().New()
	opts = append([]client.PatchOption{client.FieldOwner(m.policy.Owner), knownFields}, opts...)
	if err := m.client.Patch(ctx, u, client.RawPatch(types.JSONPatchType, body), opts...); err != nil {
		return nil, whyEnded(ctx, err)
	}
	return t.Kind.From(u)
}

// changePatch writes the values, provided that each slot is where it was, calls
// what it called, and holds what it held.
func changePatch(t *target.Target, c change) []operation {
	operations := []operation{{"test", "/metadata/uid", t.UID}}
	if !c.pinSlots {
		operations = append(operations, operation{"test", "/metadata/resourceVersion", t.ResourceVersion})
	}
	if t.Kind.Keyed {
		return append(operations, keyPatch(t, c.values[0])...)
	}
	for _, d := range slices.Concat(c.values, c.removals) {
		tests, path := pinSlot(d.Slot)
		operations = append(operations, tests...)
		if c.pinSlots {
			config := maps.Clone(d.Slot.Config)
			if value := d.Slot.Value(); value != "" {
				config[target.BundleField] = encode(value)
			}
			operations = append(operations, operation{"test", path, config})
		}
		edit := operation{"add", path + "/" + target.BundleField, encode(d.Write.PEM())}
		if d.Remove {
			edit = operation{Op: "remove", Path: edit.Path}
		}
		operations = append(operations, edit)
	}
	return append(operations, annotationsPatch(t, c)...)
}

// keyPatch writes the key of a ConfigMap or Secret, provided that the label names it and it holds what it held.
func keyPatch(t *target.Target, d Decision) []operation {
	key, value := d.Slot.Name, t.Kind.Encode(d.Write.PEM())
	consents := operation{"test", "/metadata/labels/" + escape(v1alpha1.InjectKeyLabel), key}
	if !t.HasData {
		return []operation{consents, {"test", "/data", absent}, {"add", "/data", map[string]string{key: value}}}
	}
	holds := operation{"test", "/data/" + key, absent}
	if d.Slot.HasField {
		holds.Value = t.Kind.Encode(d.Slot.Value())
	}
	return []operation{consents, holds, {"add", "/data/" + key, value}}
}

// absent is what a test finds where there is no field.
var absent = json.RawMessage("null")

func escape(key string) string { return strings.ReplaceAll(key, "/", "~1") }

// pinSlot returns the path of a slot's client config, and the test that it is still there.
func pinSlot(slot target.Slot) (tests []operation, path string) {
	if slot.Kind.List != "" {
		tests = []operation{{"test", fmt.Sprintf("/%s/%d/name", slot.Kind.List, slot.Index), slot.Name}}
	}
	return tests, slot.Path()
}

func entryPath(index int) string { return fmt.Sprintf("/metadata/managedFields/%d", index) }
