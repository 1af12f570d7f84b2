package ssa

import (
	"context"
	"maps"
	"slices"

	"cagraft.dev/cagraft/internal/target"
)

// Remove takes the bundle out of slots, which makes no claim. It does nothing if the target has changed since it was read.
func (m *Manager) Remove(ctx context.Context, t *target.Target, slots []target.Slot) (*target.Target, error) {
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()
	var operations []operation
	for _, slot := range slots {
		tests, path := pinSlot(t, slot)
		config := maps.Clone(slot.Config)
		config[target.BundleField] = encode(slot.Value())
		operations = slices.Concat(operations, tests, []operation{{"test", path, config}, {Op: "remove", Path: path + "/" + target.BundleField}})
	}
	return m.patchOrRetry(ctx, t, operations)
}
