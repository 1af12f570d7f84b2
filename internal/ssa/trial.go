package ssa

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

// These dry runs try the admission policies. A policy fails open and in silence, so only what the
// API server does to a request tells that it works.

// trialManager must not be FieldManager, which the guard lets pass.
const trialManager = client.FieldOwner("cagraft-probe")

// TrialInjection is the name under which each InjectionTable selects its TrialService.
const TrialInjection = "probe"

// TrialService can be no real one, since a namespace has no dot.
func TrialService(installation string) types.NamespacedName {
	return types.NamespacedName{Namespace: v1alpha1.GroupVersion.Group, Name: installation}
}

// KeepsBundle reports whether the API server would undo the removal of a marked slot's bundle.
func (m *Manager) KeepsBundle(ctx context.Context, t *target.Target, slot target.Slot) (bool, error) {
	reply, err := m.try(ctx, t, slot, maps.Clone(slot.Config), operation{"test", annotationPath(v1alpha1.InjectedByAnnotation), t.Marks})
	return reply.Value() != "", err
}

// FillsSlots reports whether the API server would fill a slot from the installation's table, if that called another Service.
func (m *Manager) FillsSlots(ctx context.Context, t *target.Target, slot target.Slot, installation string) (bool, error) {
	config, service := maps.Clone(slot.Config), TrialService(installation)
	delete(config, "url")
	config["service"], config[target.BundleField] = map[string]string{"namespace": service.Namespace, "name": service.Name}, encode(slot.Value())
	reply, err := m.try(ctx, t, slot, config)
	return slices.Contains(reply.Marks, target.NewMark(slot, TrialInjection, installation)), err
}

// RefusesLossyDrop reports whether the policy conversion-check would refuse a commit that drops a CRD's conversion. In doubt it would not.
func (m *Manager) RefusesLossyDrop(ctx context.Context, crd *target.Target) bool {
	commit := []operation{{Op: "remove", Path: "/spec/conversion"}}
	for i, version := range crd.Versions.All {
		commit = append(commit, operation{"add", fmt.Sprintf("/spec/versions/%d/storage", i), version.Name == crd.Versions.LossyStorage()})
	}
	_, err := m.patch(ctx, crd, commit, trialManager, client.DryRunAll)
	return isLossyDrop(err)
}

func isLossyDrop(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), target.LossyDrop)
}

// try returns what a slot would be with another client config.
func (m *Manager) try(ctx context.Context, t *target.Target, slot target.Slot, config map[string]any, tests ...operation) (target.Slot, error) {
	pins, path := pinSlot(t, slot)
	reply, err := m.patch(ctx, t, slices.Concat(tests, pins, []operation{{"replace", path, config}}), trialManager, client.DryRunAll)
	if err != nil {
		return target.Slot{}, err
	}
	tried, _ := reply.Slot(slot.Name)
	return tried, nil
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
	switch {
	case isLossyDrop(err):
		return true, nil // that policy sees only a request that is valid
	case apierrors.IsInvalid(err):
		return false, nil
	case err != nil:
		return false, err
	}
	_, stays := reply.Slot(slot.Name)
	return !stays, nil
}
