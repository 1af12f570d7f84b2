package ssa

import (
	"context"
	"fmt"
	"slices"

	fluxssa "github.com/fluxcd/pkg/ssa"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

// evict removes the other managers' claims that the plan lists. It changes no
// value, and leaves those managers all that they have outside the slots.
func (m *Manager) evict(ctx context.Context, t *target.Target, plan Plan) (*target.Target, error) {
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()

	u, latest, err := m.reread(ctx, t)
	if err != nil {
		return latest, err
	}
	edits, err := evictionPatch(u.GetManagedFields(), plan)
	if err != nil {
		return latest, err
	}
	evicted, err := m.patch(ctx, t, append([]operation{{"test", "/metadata/uid", t.UID}}, edits...))
	if err != nil {
		return m.diagnose(ctx, latest, err)
	}
	return evicted, nil
}

// evictionPatch tests each entry that it edits, so that it cannot undo a
// concurrent write by that manager.
func evictionPatch(entries []metav1.ManagedFieldsEntry, plan Plan) ([]operation, error) {
	var operations []operation
	for i, entry := range slices.Backward(entries) {
		owned := ownership.Owned(entry)
		kept := owned
		for _, d := range plan {
			if slices.Contains(d.Evict, entry.Manager) {
				kept = d.Slot.Kind.Without(kept, d.Slot.Footprint(entry, slices.Contains(d.Blockers, entry.Manager)))
			}
		}
		if kept.Size() == owned.Size() {
			continue
		}
		operations = append(operations,
			operation{"test", entryPath(i) + "/manager", entry.Manager},
			operation{"test", entryPath(i) + "/fieldsV1", entry.FieldsV1})
		if kept.Empty() {
			operations = append(operations, operation{Op: "remove", Path: entryPath(i)})
			continue
		}
		fields, err := fluxssa.SetToFields(*kept)
		if err != nil {
			return nil, fmt.Errorf("cannot encode the fields of manager %q: %w", entry.Manager, err)
		}
		operations = append(operations, operation{"replace", entryPath(i) + "/fieldsV1", &fields})
	}
	return operations, nil
}
