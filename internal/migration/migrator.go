// Package migration stores the objects of a CRD again in its storage version, so
// that a later commit can remove the older versions.
package migration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/target"
)

// DefaultDelay is ample for each API server to learn of a new storage version.
const DefaultDelay = time.Minute

// errChanged is for a CRD whose objects may have been stored in another version meanwhile.
var errChanged = errors.New("the CRD's versions or its conversion changed meanwhile")

// Migrator is safe for concurrent use.
type Migrator struct {
	crds    client.WithWatch
	objects metadata.Interface
}

// New returns a migrator that reads and patches only the metadata of objects.
func New(config *rest.Config) (*Migrator, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{} // each patch would repeat them
	crds, err := kube.NewClient(config, target.BuiltIn)
	if err != nil {
		return nil, err
	}
	objects, err := metadata.NewForConfig(config)
	return &Migrator{crds: crds, objects: objects}, err
}

// Result is what a migration has done, even if it then failed.
type Result struct {
	// Patched counts objects.
	Patched int
	// Deployers lists the deployers of the objects whose managedFields named a removed version.
	Deployers sets.Set[ownership.Origin]
}

// Migrate stores each object of a CRD again, and then removes the old versions from status.storedVersions.
// The caller must have seen these versions for long enough that each API server uses them.
// For a CRD without an old version, it only repairs managedFields that name a version which is gone.
// progress is told the number of objects so far.
func (m *Migrator) Migrate(ctx context.Context, crd *target.Target, progress func(int)) (Result, error) {
	versions := crd.Versions
	switch {
	case versions.LosesFields() && !versions.AllowsLossyMigration:
		return Result{}, errors.New("without a conversion webhook, migrating would make the loss of fields final")
	case !versions.Get(versions.Storage).Served && len(versions.Old) == 0:
		return Result{}, nil
	case !versions.Get(versions.Storage).Served:
		return Result{}, fmt.Errorf("the storage version %s is not served; set served: true for that version in the CRD", versions.Storage)
	}

	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if err := m.cancelOnChange(watched, crd, cancel); err != nil {
		return Result{}, err
	}
	if _, err := m.reread(ctx, crd); err != nil {
		return Result{}, err
	}

	resource := schema.ParseGroupResource(crd.Name).WithVersion(versions.Storage)
	result, err := pass{client: m.objects, versions: versions, resource: resource}.run(watched, progress)
	switch {
	case err != nil:
		err = cmp.Or(context.Cause(watched), err)
	case len(versions.Old) > 0:
		err = m.trim(ctx, crd) // the watch would take this for a change
	}
	return result, err
}

// cancelOnChange ends a migration at once when the CRD changes, since each
// patch after the conversion was dropped would lose fields.
func (m *Migrator) cancelOnChange(ctx context.Context, crd *target.Target, cancel context.CancelCauseFunc) error {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(target.CRD.GVK())
	fromCache := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	changes, err := m.crds.Watch(ctx, list, client.MatchingFields{"metadata.name": crd.Name}, fromCache)
	if err != nil {
		return fmt.Errorf("cannot watch the CRD: %w", err)
	}
	go func() {
		defer changes.Stop()
		for event := range changes.ResultChan() {
			u, isCRD := event.Object.(*unstructured.Unstructured)
			if isCRD && event.Type != watch.Bookmark && !unchanged(crd, u) {
				cancel(errChanged)
			}
		}
		cancel(errors.New("the watch of the CRD has ended"))
	}()
	return nil
}

func unchanged(crd *target.Target, u *unstructured.Unstructured) bool {
	return u.GetUID() == crd.UID && storage.Read(u).SameStorageAs(crd.Versions)
}

// reread fails if the CRD has changed in anything that the migration rests on.
func (m *Migrator) reread(ctx context.Context, crd *target.Target) (*unstructured.Unstructured, error) {
	u := target.CRD.New()
	if err := m.crds.Get(ctx, crd.Ref().Object(), u); err != nil {
		return nil, fmt.Errorf("cannot read the CRD: %w", err)
	}
	if !unchanged(crd, u) {
		return nil, errChanged
	}
	return u, nil
}

// trim removes the old versions from status.storedVersions. The patch is pinned to a resource version at which the
// CRD's versions were still the same as at the start.
func (m *Migrator) trim(ctx context.Context, crd *target.Target) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		u, err := m.reread(ctx, crd)
		if err != nil {
			return err
		}
		body := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":{"storedVersions":[%q]}}`, u.GetResourceVersion(), crd.Versions.Storage)
		if err := m.crds.Status().Patch(ctx, u, client.RawPatch(types.MergePatchType, body), fieldManager); err != nil {
			return fmt.Errorf("cannot trim status.storedVersions: %w", withRemedy(err))
		}
		return nil
	})
}
