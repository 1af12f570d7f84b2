package guard

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/ownership"
)

// save reads the stored table only after a change of our own, so that replicas which differ do not take turns.
func (r *TableWriter) save(ctx context.Context, spec v1alpha1.InjectionTableSpec) error {
	content := digest.Of(spec)
	if lost := r.lost.Swap(false); lost || content != r.saved {
		r.saved = digest.Digest{}
		stored := &v1alpha1.InjectionTable{ObjectMeta: metav1.ObjectMeta{Name: r.State.Installation.Name}}
		_, err := controllerutil.CreateOrUpdate(ctx, client.WithFieldOwner(r.Client, ownership.FieldManager), stored, func() error {
			stored.Spec = spec
			return nil
		})
		if err != nil {
			return err
		}
		r.version.Store(&stored.ResourceVersion)
		r.saved = content
	}
	return r.watch.Ensure(ctx)
}
