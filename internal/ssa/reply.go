package ssa

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/target"
)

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
func explain(kind *target.Kind, err error) error {
	message := err.Error()
	switch {
	case apierrors.IsRequestEntityTooLargeError(err),
		// etcd's refusals arrive as plain internal errors.
		strings.Contains(message, "request is too large"), strings.Contains(message, "message larger than max"):
		return fmt.Errorf("with the bundle, the target would outgrow the API server's size limit; %s: %w", kind.SizeRemedy(), err)
	case kube.LacksPermission(err):
		return fmt.Errorf("%w; grant that permission", err)
	}
	return err
}
