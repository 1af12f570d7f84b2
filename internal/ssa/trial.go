package ssa

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

// These dry runs try the admission policies. A policy fails open and in silence, so only what the
// API server does to a request tells that it works.

// trialManager must not be FieldManager, which the guard lets pass.
const trialManager = client.FieldOwner("cagraft-probe")

// KeepsBundle reports whether the API server would undo a change to a marked slot.
func (m *Manager) KeepsBundle(ctx context.Context, t *target.Target, slot target.Slot) (bool, error) {
	changed := slot.Value() + "\n" // as valid as before
	operations, path := pinSlot(t, slot)
	reply, err := m.patch(ctx, t, append(operations,
		operation{"test", marksPath, t.Marks},
		operation{"add", path + "/" + target.BundleField, encode(changed)},
	), trialManager, client.DryRunAll)
	return err == nil && !slices.ContainsFunc(reply.Slots, func(s target.Slot) bool { return s.Name == slot.Name && s.Value() == changed }), err
}

// DropsOrphan reports whether an upgrade that removes the slot would pass,
// whoever has a claim on it.
func (m *Manager) DropsOrphan(ctx context.Context, t *target.Target, slot target.Slot) (bool, error) {
	// The policy drops what an injector leaves behind, and no conversion or Service of which more is left.
	holdsMore := slices.ContainsFunc(slot.Claims, func(c ownership.Claim) bool { return c.Blocks && c.Other })
	if t.Kind.Unguarded || holdsMore && t.Kind.List == "" {
		return false, nil
	}
	var reply *target.Target
	var err error
	switch t.Kind {
	case target.CRD:
		orphan := json.RawMessage(`{"webhook": {"clientConfig": {"caBundle": "` + encode(slot.Value()) + `"}}}`)
		reply, err = m.patch(ctx, t, []operation{{"replace", "/spec/conversion", orphan}}, trialManager, client.DryRunAll)
	case target.APIService:
		reply, err = m.patch(ctx, t, []operation{{Op: "remove", Path: "/spec/service"}}, trialManager, client.DryRunAll)
	default:
		// The policy drops a webhook only from the apply of the one that had it.
		deployer := slot.Deployer()
		if !deployer.Applied() {
			return false, nil
		}
		nothing := t.Kind.New()
		nothing.SetName(t.Name)
		nothing.SetUID(t.UID)
		err = m.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(nothing), client.FieldOwner(deployer.Manager), client.DryRunAll)
		if err == nil {
			reply, err = t.Kind.From(nothing)
		}
	}
	if apierrors.IsInvalid(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, stays := reply.Slot(slot.Name)
	return !stays, nil
}
