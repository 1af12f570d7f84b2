package ssa

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/internal/target"
)

// maxBundleBytes bounds the bundles of one target together. It stays clear of
// etcd's default of 1.5 MiB, because at that limit the API server saves a
// patched object by dropping everyone's managedFields.
const maxBundleBytes = 1280 << 10

const sizeRemedy = "shrink the bundle, or split the webhooks over several configurations"

// Room returns how many bytes each of some slots of a target may hold. The others
// keep what they have, and space for one more certificate.
func Room(t *target.Target, slots []target.Slot) int {
	const certificate = 2 << 10
	room := maxBundleBytes - (len(t.Slots)-len(slots))*certificate
	for _, slot := range t.Slots {
		room -= len(slot.Value())
	}
	for _, slot := range slots {
		room += len(slot.Value())
	}
	return room / max(len(slots), 1)
}

func checkSize(t *target.Target, plan Plan) error {
	before := 0
	for _, slot := range t.Slots {
		before += len(slot.Value())
	}
	after := before
	for _, d := range plan.writes() {
		after += len(d.Write.PEM()) - len(d.Slot.Value())
	}
	if after > maxBundleBytes && after > before {
		return fmt.Errorf("its bundles would take %d KiB, and only %d KiB fit the API server's size limit; %s",
			after>>10, maxBundleBytes>>10, sizeRemedy)
	}
	return nil
}

// checkKept looks at the reply to a write, which no other writer has touched yet.
func checkKept(written *target.Target, c change) error {
	for _, d := range c.values {
		if !slices.ContainsFunc(written.Slots, func(s target.Slot) bool { return s.Name == d.Slot.Name && d.Write.HeldBy(s.Value()) }) {
			return fmt.Errorf("the API server accepted %s but stored another value; look for a mutating webhook or policy that changes it", d.Slot.Describe())
		}
	}
	return nil
}

// explain adds a remedy to the errors of the API server that have one.
func explain(err error) error {
	message := err.Error()
	switch {
	case apierrors.IsRequestEntityTooLargeError(err),
		// etcd's refusals arrive as plain internal errors.
		strings.Contains(message, "request is too large"), strings.Contains(message, "message larger than max"):
		return fmt.Errorf("it would outgrow the API server's size limit; %s: %w", sizeRemedy, err)
	case apierrors.IsForbidden(err) && strings.Contains(message, "cannot patch resource"):
		return fmt.Errorf("%w; grant that permission", err)
	}
	return err
}
