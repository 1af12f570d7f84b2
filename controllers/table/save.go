package table

import (
	"context"
	"maps"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/table"
)

// object is what is known of one stored InjectionTable.
type object struct {
	// lost is set once it is seen to be gone or replaced, and version is the last that was ours.
	lost    atomic.Bool
	version atomic.Pointer[string]
	// saved is for the worker alone.
	saved digest.Digest
}

// save reads a stored object only after a change of our own, so that replicas which differ do not take turns.
func (r *Reconciler) save(ctx context.Context, spec v1alpha1.InjectionTableSpec) error {
	for _, wanted := range table.Split(r.Installation, spec) {
		known, content := r.objects[wanted.Name], digest.Of(wanted.Spec)
		if lost := known.lost.Swap(false); !lost && content == known.saved {
			continue
		}
		known.saved = digest.Digest{}
		version, err := r.store(ctx, &wanted)
		if err != nil {
			return err
		}
		known.version.Store(&version)
		known.saved = content
	}
	r.stored = true
	return r.watch.Ensure(ctx)
}

// store returns the resource version that has the wanted content.
func (r *Reconciler) store(ctx context.Context, wanted *v1alpha1.InjectionTable) (string, error) {
	stored := &v1alpha1.InjectionTable{}
	err := r.Client.Get(ctx, client.ObjectKeyFromObject(wanted), stored)
	if apierrors.IsNotFound(err) {
		err = r.Client.Create(ctx, wanted, client.FieldOwner(ownership.FieldManager))
		return wanted.ResourceVersion, err
	}
	labelled := labels.Merge(stored.Labels, wanted.Labels)
	differs := digest.Of(stored.Spec) != digest.Of(wanted.Spec) || !maps.Equal(stored.Labels, labelled)
	if err == nil && differs {
		stored.Spec, stored.Labels = wanted.Spec, labelled
		err = r.Client.Update(ctx, stored, client.FieldOwner(ownership.FieldManager))
	}
	return stored.ResourceVersion, err
}
