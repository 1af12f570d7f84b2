package ssa

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"

	fluxssa "github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// apply writes the values by server-side apply, under our own name.
func (m *Manager) apply(ctx context.Context, t *target.Target, c change) (*target.Target, error) {
	live := payload(t, c.values, func(d Decision) string { return d.Slot.Value() })
	desired := payload(t, c.values, func(d Decision) string { return d.Write.PEM() })
	if annotations := c.annotations(t); len(annotations) > 0 {
		desired.SetAnnotations(annotations)
	}
	return m.applyAs(ctx, m.policy.Owner, t.Ref(), live, desired)
}

// applyAs sends one apply through Flux's resource manager, which compares it with live.
func (m *Manager) applyAs(ctx context.Context, manager string, ref target.Ref, live, desired *unstructured.Unstructured) (*target.Target, error) {
	resources := fluxssa.NewResourceManager(m.applier, nil, fluxssa.Owner{Field: manager, Group: v1alpha1.GroupVersion.Group})
	call := &applyCall{live: live}
	// The options stay empty. Force deletes the object on any Invalid error,
	// and Cleanup hands us all of a manager's fields, for our next apply to
	// delete.
	if _, err := resources.Apply(context.WithValue(ctx, applyCallKey{}, call), desired, fluxssa.ApplyOptions{}); err != nil {
		return nil, whyEnded(ctx, cmp.Or(errors.Unwrap(err), err)) // the caller names the target
	}
	if call.reply == nil {
		// The library may have written by another call, and then there is a claim to release.
		return target.Get(ctx, m.client, ref)
	}
	return ref.Kind.From(call.reply)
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

// applyCall is what one apply and the oneRequestClient tell each other. It
// travels in the context, since the resource manager serves many at a time.
type applyCall struct {
	live *unstructured.Unstructured
	// reply, which the resource manager discards, has the entry to release.
	reply *unstructured.Unstructured
}

type applyCallKey struct{}

// oneRequestClient cuts the resource manager's read, dry run and apply down to
// the apply. The read is pinned by its resource version, and without Force a
// dry run can only fail as the apply would.
type oneRequestClient struct{ client.Client }

func (c oneRequestClient) Get(ctx context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	call, known := ctx.Value(applyCallKey{}).(*applyCall)
	u, ok := into.(*unstructured.Unstructured)
	if !known || !ok {
		return errors.ErrUnsupported
	}
	call.live.DeepCopyInto(u)
	return nil
}

func (c oneRequestClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	if len(new(client.PatchOptions).ApplyOptions(opts).DryRun) > 0 {
		return nil
	}
	if call, known := ctx.Value(applyCallKey{}).(*applyCall); known {
		call.reply, _ = obj.(*unstructured.Unstructured)
	}
	return c.Client.Patch(ctx, obj, patch, append(opts, knownFields)...)
}
