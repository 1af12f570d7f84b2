package flux

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
)

// Risk is what a rejected apply can do to a target's data. A greater one is worse.
type Risk int

// The risks.
const (
	NoRisk Risk = iota
	// UnknownRisk is that of a CRD whose Kustomization cannot be read.
	UnknownRisk
	// DataLoss is that of a CRD which Flux would recreate.
	DataLoss
)

// Risks reads each Kustomization once.
type Risks struct {
	Client client.Reader

	forced map[target.Origin]reading
}

type reading struct {
	force bool
	err   error
}

// Of returns the risk of a target, and with UnknownRisk its cause.
func (r *Risks) Of(ctx context.Context, t *target.Target) (Risk, error) {
	origin := t.Origin()
	if t.Kind != target.CRD || origin.Kind != target.Kustomization {
		return NoRisk, nil
	}
	read := reading{force: true}
	if !t.Forced() {
		read = r.read(ctx, origin)
	}
	switch {
	case read.err != nil:
		return UnknownRisk, read.err
	case read.force:
		return DataLoss, nil
	}
	return NoRisk, nil
}

func (r *Risks) read(ctx context.Context, origin target.Origin) reading {
	if read, known := r.forced[origin]; known {
		return read
	}
	var read reading
	switch u, err := get(ctx, r.Client, origin); {
	case apierrors.IsNotFound(err):
		read.err = fmt.Errorf("it is unknown whether %s has force: true, since it is not on this cluster", origin)
	case err != nil:
		read.err = fmt.Errorf("it is unknown whether %s has force: true: %w", origin, err)
	default:
		read.force, _, _ = unstructured.NestedBool(u.Object, "spec", "force")
	}
	if r.forced == nil {
		r.forced = map[target.Origin]reading{}
	}
	r.forced[origin] = read
	return read
}
