package ssa

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

func (m *Manager) patch(ctx context.Context, t *target.Target, operations []operation) (*target.Target, error) {
	body, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	u := t.Kind.New()
	u.SetName(t.Name)
	if err := m.client.Patch(ctx, u, client.RawPatch(types.JSONPatchType, body), client.FieldOwner(m.policy.Owner), knownFields); err != nil {
		return nil, whyEnded(ctx, err)
	}
	return target.From(u)
}

// valuePatch writes the values, provided that each slot is where it was, calls
// what it called, and holds what it held.
func valuePatch(t *target.Target, writes Plan, pin pin) []operation {
	operations := []operation{{"test", "/metadata/uid", t.UID}}
	if pin == pinVersion {
		operations = append(operations, operation{"test", "/metadata/resourceVersion", t.ResourceVersion})
	}
	for _, d := range writes {
		entry := ""
		if t.Kind.List != "" {
			entry = fmt.Sprintf("/%s/%d", t.Kind.List, d.Slot.Index)
			operations = append(operations, operation{"test", entry + "/name", d.Slot.Name})
		}
		path := entry + "/" + strings.Join(t.Kind.Config, "/")
		if pin == pinSlots {
			config := maps.Clone(d.Slot.Config)
			if value := d.Slot.Value(); value != "" {
				config[target.BundleField] = encode(value)
			}
			operations = append(operations, operation{"test", path, config})
		}
		operations = append(operations, operation{"add", path + "/" + target.BundleField, encode(d.Write.PEM())})
	}
	return operations
}

func entryPath(index int) string { return fmt.Sprintf("/metadata/managedFields/%d", index) }
