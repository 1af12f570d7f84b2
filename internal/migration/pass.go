package migration

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/text"
)

const (
	// pageSize bounds the memory of a migration.
	pageSize = 250
	// concurrentPatches is within what the API server's priority and fairness gives one client.
	concurrentPatches = 16
	// requestTimeout outlasts the longest timeout of a webhook, so that the API server's own message gets through.
	requestTimeout = 45 * time.Second
	// fieldManager differs from the manager that writes bundles, because cagraft removes that manager's entries.
	fieldManager = client.FieldOwner("cagraft-migration")
)

var patchOptions = metav1.PatchOptions{FieldManager: string(fieldManager), FieldValidation: metav1.FieldValidationIgnore}

// pass goes once through the objects of one CRD.
type pass struct {
	client   metadata.Interface
	versions storage.Versions
	// resource has the storage version.
	resource schema.GroupVersionResource
}

// run ends at the first object that fails.
func (p pass) run(ctx context.Context, progress func(int)) (Result, error) {
	result := Result{Deployers: sets.New[ownership.Origin]()}
	patches, ctx := errgroup.WithContext(ctx)
	patches.SetLimit(concurrentPatches)
	var patched atomic.Int64

	listErr := p.eachPage(ctx, func(objects []metav1.PartialObjectMetadata) {
		for _, object := range objects {
			broken := p.namesARemovedVersion(object.ManagedFields)
			if broken {
				result.Deployers.Insert(ownership.OriginsOf(object.Labels, object.Annotations)...)
			}
			upToDate := !broken && len(p.versions.Old) == 0
			if upToDate || ctx.Err() != nil {
				continue
			}
			patches.Go(func() error {
				err := p.migrate(ctx, &object)
				if err == nil {
					patched.Add(1)
				}
				return err
			})
		}
		progress(int(patched.Load()))
	})
	// An end of the context leaves objects out, so it is an error also when no request has failed.
	listErr = cmp.Or(listErr, ctx.Err())
	err := cmp.Or(patches.Wait(), listErr)
	result.Patched = int(patched.Load())
	return result, err
}

func (p pass) eachPage(ctx context.Context, visit func([]metav1.PartialObjectMetadata)) error {
	for token := ""; ; {
		request, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := p.client.Resource(p.resource).List(request, metav1.ListOptions{Limit: pageSize, Continue: token})
		cancel()
		// A list may go on in a later snapshot, since whatever was written meanwhile has the storage version.
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Continue != "" {
			token = status.ErrStatus.Continue
			continue
		}
		if err != nil {
			return fmt.Errorf("cannot list the objects: %w", withRemedy(err))
		}
		visit(page.Items)
		token = page.Continue
		if token == "" {
			return nil
		}
	}
}

func (p pass) namesARemovedVersion(entries []metav1.ManagedFieldsEntry) bool {
	return slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return p.versions.Get(path.Base(entry.APIVersion)).Name == ""
	})
}

func (p pass) migrate(ctx context.Context, object *metav1.PartialObjectMetadata) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := p.storeAgain(ctx, object)
	if kube.ChangesTooMuch(err) && p.storeWithoutDefaults(ctx, object) {
		err = p.storeAgain(ctx, object)
	}
	if err == nil || p.isGone(err, object.Name) {
		return nil
	}
	return fmt.Errorf("cannot store %s %s again: %w", p.versions.Kind, path.Join(object.Namespace, object.Name), withRemedy(err))
}

// storeAgain patches an object's managedFields, pinned to the resource version that they were read from. The API
// server stores the object in the storage version even if the patch changes nothing.
func (p pass) storeAgain(ctx context.Context, object *metav1.PartialObjectMetadata) error {
	objects, name := p.client.Resource(p.resource).Namespace(object.Namespace), object.Name
	return retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		if object == nil {
			object, err = objects.Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
		}
		body, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: object.ResourceVersion, ManagedFields: inVersion(object.ManagedFields, p.resource.GroupVersion().String()),
		}})
		if err != nil {
			return err
		}
		object = nil
		_, err = objects.Patch(ctx, name, types.MergePatchType, body, patchOptions)
		return err
	})
}

// storeWithoutDefaults stores an object by a request that does not add the storage version's defaults, which the policy
// least-privilege takes for a change. From then on, each read adds them, so a patch no longer changes anything.
func (p pass) storeWithoutDefaults(ctx context.Context, object *metav1.PartialObjectMetadata) bool {
	stores := func(version string, subresource ...string) bool {
		objects := p.client.Resource(p.resource.GroupResource().WithVersion(version)).Namespace(object.Namespace)
		_, err := objects.Patch(ctx, object.Name, types.MergePatchType, []byte("{}"), patchOptions, subresource...)
		return err == nil
	}
	return stores(p.versions.Storage, "status") || slices.ContainsFunc(p.versions.Old, func(old string) bool { return stores(old) })
}

// isGone tells a deleted object from a version that is not served, a namespace that is gone, or a webhook's refusal, which can have the same code.
func (p pass) isGone(err error, name string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details != nil && details.Name == name && details.Group == p.resource.Group && details.Kind == p.resource.Resource
}

func withRemedy(err error) error {
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	switch {
	case kube.LacksPermission(err):
		return fmt.Errorf("%w; grant that permission", err)
	case kube.ChangesTooMuch(err):
		return fmt.Errorf("%w. A default value in the storage version's schema can also cause this refusal; in that case, run 'cagraft check --fix --migrate-storage'", err)
	case isStatus && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil:
		// The API server's message quotes the values, which may be secret.
		fields := sets.New[string]()
		for _, cause := range status.ErrStatus.Details.Causes {
			fields.Insert(cmp.Or(cause.Field, cause.Message))
		}
		return fmt.Errorf("the API server finds it invalid (%s); correct the object, or delete it", text.List(sets.List(fields)))
	}
	return err
}
