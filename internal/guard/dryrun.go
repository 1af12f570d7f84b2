// Package guard has the Go side of the admission policies: the table that they read, and the dry runs that
// dryRun them. A policy fails open and in silence, so only what the API server does to a request tells that it works.
package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// dryRunInjection is the name under which each InjectionTable selects its dryRunService.
const dryRunInjection = "probe"

// dryRunService can be no real one, since a namespace has no dot.
func dryRunService(installation string) types.NamespacedName {
	return types.NamespacedName{Namespace: v1alpha1.GroupVersion.Group, Name: installation}
}

// Keeps reports whether the API server would undo the removal of a guarded slot's bundle.
func Keeps(ctx context.Context, c client.Client, t *target.Target, slot target.Slot) (bool, error) {
	result, err := dryRun(ctx, c, t, slot, "replace", slot.Path(), slot.Config)
	if err == nil && !result.Guarded() {
		err = errors.New("the slot lost its mark during the dry run")
	}
	return result.Value() != "", err
}

// Fills reports whether the API server would fill a slot from the installation's table, if that called another Service.
func Fills(ctx context.Context, c client.Client, t *target.Target, slot target.Slot, installation string) (bool, error) {
	config, service := maps.Clone(slot.Config), dryRunService(installation)
	delete(config, "url")
	config["service"] = map[string]string{"namespace": service.Namespace, "name": service.Name}
	config[target.BundleField] = []byte(slot.Value())
	result, err := dryRun(ctx, c, t, slot, "replace", slot.Path(), config)
	return result.Mark.InjectedBy == dryRunInjection, err
}

// dryRun returns what a slot would be after one operation of a JSON patch. It is zero if the slot would be gone.
func dryRun(ctx context.Context, c client.Client, t *target.Target, slot target.Slot, operation, path string, value map[string]any) (target.Slot, error) {
	patch := []jsonpatch.Operation{jsonpatch.NewOperation(operation, path, value)}
	if t.Kind.List != "" {
		patch = append(patch, jsonpatch.NewOperation("test", fmt.Sprintf("/%s/%d/name", t.Kind.List, slot.Index), slot.Name))
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return target.Slot{}, err
	}
	reply := t.Ref().New()
	if err := c.Patch(ctx, reply, client.RawPatch(types.JSONPatchType, body), ssa.DryRunManager, client.DryRunAll); err != nil {
		return target.Slot{}, err
	}
	return slotIn(reply, slot)
}

func slotIn(reply *unstructured.Unstructured, slot target.Slot) (target.Slot, error) {
	t, err := slot.Kind.From(reply)
	if err != nil {
		return target.Slot{}, err
	}
	result, _ := t.Slot(slot.Name)
	return result, nil
}

// dropsOrphan reports whether an upgrade that removes the slot would pass, whoever has a claim on it.
func dropsOrphan(ctx context.Context, c client.Client, t *target.Target, slot target.Slot) (bool, error) {
	// The policy drops what an injector leaves behind, and no conversion or Service of which more is left.
	holdsMore := slices.ContainsFunc(slot.Claims, func(c ownership.Claim) bool { return c.Blocks && c.Other })
	var left target.Slot
	var err error
	switch {
	case t.Kind.Unguarded, holdsMore && t.Kind.List == "":
		return false, nil
	case t.Kind == target.CRD:
		orphan := map[string]any{"webhook": map[string]any{"clientConfig": map[string][]byte{target.BundleField: []byte(slot.Value())}}}
		left, err = dryRun(ctx, c, t, slot, "replace", "/spec/conversion", orphan)
	case t.Kind == target.APIService:
		left, err = dryRun(ctx, c, t, slot, "remove", "/spec/service", nil)
	case slot.Deployer().Applied():
		left, err = applyNothing(ctx, c, t, slot)
	default:
		return false, nil // the policy drops a webhook only from the apply of the one that had it
	}
	switch {
	case target.IsLossyDrop(err):
		return true, nil // that policy sees only a request that is valid
	case apierrors.IsInvalid(err):
		return false, nil
	}
	return left.Kind == nil && err == nil, err
}

func applyNothing(ctx context.Context, c client.Client, t *target.Target, slot target.Slot) (target.Slot, error) {
	nothing := t.Ref().New()
	nothing.SetUID(t.UID)
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(nothing), client.FieldOwner(slot.Deployer().Manager), client.DryRunAll); err != nil {
		return target.Slot{}, err
	}
	return slotIn(nothing, slot)
}
