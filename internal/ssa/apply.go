package ssa

import (
	"context"
	"encoding/base64"
	"errors"

	fluxssa "github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// apply writes the values by server-side apply.
func (w *Writer) apply(ctx context.Context, t *target.Target, writes Plan) (*target.Target, error) {
	once := &oneRequestClient{Client: w.Client, live: payload(t, writes, func(d Decision) string { return d.Slot.Value() })}
	manager := fluxssa.NewResourceManager(once, nil, fluxssa.Owner{Field: FieldManager, Group: v1alpha1.GroupVersion.Group})

	// The options stay empty. Force deletes the object on any Invalid error,
	// and Cleanup hands us all of a manager's fields, for our next apply to
	// delete.
	desired := payload(t, writes, func(d Decision) string { return d.Write.PEM() })
	if _, err := manager.Apply(ctx, desired, fluxssa.ApplyOptions{}); err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			return nil, cause // the caller names the target
		}
		return nil, err
	}
	if once.reply == nil {
		return t, nil // the manager saw no drift
	}
	return target.From(once.reply)
}

// payload holds nothing but names and bundles. The UID and resource version
// keep an apply from creating a target, or a slot, that was just removed.
func payload(t *target.Target, writes Plan, value func(Decision) string) *unstructured.Unstructured {
	u := t.Kind.New()
	u.SetName(t.Name)
	u.SetUID(t.UID)
	u.SetResourceVersion(t.ResourceVersion)

	var entries []any // in live order, or the apply would reorder them
	for _, d := range writes {
		node := u.Object
		if t.Kind.List != "" {
			node = map[string]any{"name": d.Slot.Name}
			entries = append(entries, node)
			u.Object[t.Kind.List] = entries
		}
		for _, field := range t.Kind.Config {
			child := map[string]any{}
			node[field], node = child, child
		}
		node[target.BundleField] = encode(value(d))
	}
	return u
}

func encode(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }

// oneRequestClient cuts the resource manager's read, dry run and apply down to
// the apply. The read is pinned by its resource version, and without Force a
// dry run can only fail as the apply would.
type oneRequestClient struct {
	client.Client

	live *unstructured.Unstructured
	// reply, which the manager discards, has the entry to release.
	reply *unstructured.Unstructured
}

func (c *oneRequestClient) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	u, ok := into.(*unstructured.Unstructured)
	if !ok {
		return errors.ErrUnsupported
	}
	c.live.DeepCopyInto(u)
	return nil
}

func (c *oneRequestClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	if len(new(client.PatchOptions).ApplyOptions(opts).DryRun) > 0 {
		return nil
	}
	c.reply, _ = obj.(*unstructured.Unstructured)
	return c.Client.Patch(ctx, obj, patch, append(opts, knownFields)...)
}
