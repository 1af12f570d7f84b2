package ssa

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

// lostManagedFields reports whether a reply lacks claims that no write of ours takes away.
func lostManagedFields(before, reply *target.Target) bool {
	return len(reply.Managers) == 0 && slices.ContainsFunc(before.Slots, func(s target.Slot) bool {
		return slices.ContainsFunc(s.Claims, func(c ownership.Claim) bool { return c.Other && slices.Contains(before.Managers, c.Manager) })
	})
}

// revert undoes a change for which the API server has dropped the target's
// managedFields, as it does where etcd has a lower limit than its default.
func (m *Manager) revert(ctx context.Context, before, reply *target.Target, c change) (*target.Target, error) {
	lost := func(err error) error {
		return fmt.Errorf("the target outgrew the API server's size limit, so the API server dropped its managedFields; %s, and have the deployer create the target again: %w", before.Kind.SizeRemedy(), err)
	}
	earlier, err := m.versionBefore(ctx, reply)
	if err != nil {
		return reply, lost(err)
	}
	if len(earlier.GetManagedFields()) == 0 {
		return reply, nil // another writer has dropped them
	}
	m.noteTooLarge(before, sizeAfter(before, c))

	// The values go first: without managedFields a patch makes no claim, which would take room.
	field := cmp.Or(reply.Kind.List, reply.Kind.Config[0])
	shrunk, err := m.patch(ctx, reply, []operation{
		{"test", "/metadata/resourceVersion", reply.ResourceVersion},
		{"replace", "/" + field, earlier.Object[field]},
		{"add", annotationsPath, labels.Merge(earlier.GetAnnotations(), nil)},
	})
	if err != nil {
		return reply, lost(err)
	}
	restored, err := m.patch(ctx, shrunk, []operation{
		{"test", "/metadata/resourceVersion", shrunk.ResourceVersion},
		{"add", "/metadata/managedFields", earlier.GetManagedFields()},
	})
	if err != nil {
		return shrunk, lost(err)
	}
	return restored, fmt.Errorf("with the bundle, the target would outgrow the API server's size limit, which on this cluster is below etcd's default; %s", before.Kind.SizeRemedy())
}

// versionBefore reads the object as it was just before a version.
func (m *Manager) versionBefore(ctx context.Context, t *target.Target) (*unstructured.Unstructured, error) {
	version, err := strconv.ParseUint(t.ResourceVersion, 10, 64)
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(t.Kind.GVK())
	exactly := &metav1.ListOptions{ResourceVersion: strconv.FormatUint(version-1, 10), ResourceVersionMatch: metav1.ResourceVersionMatchExact}
	if err := m.client.List(ctx, list, client.MatchingFields{"metadata.name": t.Name}, &client.ListOptions{Namespace: t.Namespace, Raw: exactly}); err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, errGone
	}
	return &list.Items[0], nil
}
