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
	u := t.Kind.New()
	u.SetName(t.Name)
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
	for _, d := range c.values {
		tests, path := pinSlot(t, d.Slot)
		operations = append(operations, tests...)
		if c.pinSlots {
			config := maps.Clone(d.Slot.Config)
			if value := d.Slot.Value(); value != "" {
				config[target.BundleField] = encode(value)
			}
			operations = append(operations, operation{"test", path, config})
		}
		operations = append(operations, operation{"add", path + "/" + target.BundleField, encode(d.Write.PEM())})
	}
	return append(operations, marksPatch(t, c)...)
}

// pinSlot returns the path of a slot's client config, and the test that it is still there.
func pinSlot(t *target.Target, slot target.Slot) (tests []operation, path string) {
	if t.Kind.List != "" {
		path = fmt.Sprintf("/%s/%d", t.Kind.List, slot.Index)
		tests = []operation{{"test", path + "/name", slot.Name}}
	}
	return tests, path + "/" + strings.Join(t.Kind.Config, "/")
}

const annotationsPath = "/metadata/annotations"

var marksPath = annotationsPath + "/" + strings.ReplaceAll(v1alpha1.InjectedByAnnotation, "/", "~1")

// marksPatch must not undo what another installation has just marked.
func marksPatch(t *target.Target, c change) []operation {
	absent := json.RawMessage("null")
	test, edit := operation{"test", marksPath, t.Marks}, operation{"add", marksPath, c.marks}
	switch {
	case c.marks == t.Marks:
		return nil
	case !t.Annotated:
		test = operation{"test", annotationsPath, absent}
		edit = operation{"add", annotationsPath, map[string]target.Marks{v1alpha1.InjectedByAnnotation: c.marks}}
	case t.Marks == "":
		test.Value = absent
	case c.marks == "":
		edit = operation{Op: "remove", Path: marksPath}
	}
	if !c.pinSlots {
		return []operation{edit}
	}
	return []operation{test, edit}
}

func entryPath(index int) string { return fmt.Sprintf("/metadata/managedFields/%d", index) }
