package ssa

import (
	"fmt"

	"cagraft.dev/cagraft/internal/target"
)

// storedSize leaves out our own claim.
func storedSize(t *target.Target) int {
	size := t.Size.Stored + len(t.Marks) + len(t.Overridden)
	for _, slot := range t.Slots {
		size += t.Kind.StoredSize(len(slot.Value()))
	}
	return size
}

// sizeAfter is the size of the target between a change and its release.
func sizeAfter(t *target.Target, c change) int {
	size := storedSize(t) + len(c.marks) - len(t.Marks) + len(c.overridden) - len(t.Overridden)
	for _, d := range c.values {
		size += t.Kind.StoredSize(len(d.Write.PEM())) - t.Kind.StoredSize(len(d.Slot.Value()))
	}
	if len(c.values) > 0 {
		size += t.ClaimSize()
	}
	return size
}

// checkSize refuses a change that etcd would. One that adds nothing always fits.
func (m *Manager) checkSize(t *target.Target, c change) error {
	if size := sizeAfter(t, c); size > max(m.sizeLimit(t), storedSize(t)) {
		return fmt.Errorf("with the bundle, the target would take %d KiB, which is past the API server's size limit; %s", size>>10, t.Kind.SizeRemedy())
	}
	return nil
}
