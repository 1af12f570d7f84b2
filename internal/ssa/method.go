package ssa

import (
	"context"

	"cagraft.dev/cagraft/internal/target"
)

// method is how a value reaches a target.
type method int

const (
	// applyAsOwner claims the bundle and each list entry around it, which blocks an upgrade until the release.
	applyAsOwner method = iota
	// applyAsDeployer puts the claim into the deployer's own entry, where it blocks nothing.
	applyAsDeployer
	// jsonPatch claims the bundle alone. That blocks the upgrade of a CRD, but not that of a webhook configuration.
	jsonPatch
)

// circumstances are what the choice of a method depends on, beside the slots.
type circumstances struct {
	mode Mode
	// claimsDropped is set while the admission policy takes our claim out of the request that makes it.
	claimsDropped bool
	// busy is set for a target that others update all the time.
	busy bool
	// reactive is set if the deployer may answer each write with an apply.
	reactive bool
}

// method chooses a write whose claim blocks no upgrade, wherever the mode leaves one.
func (c circumstances) method(slot target.Slot) method {
	mayBorrow := slot.Kind == target.CRD && slot.Deployer().Applied() && !c.reactive
	patchIsSafer := slot.Kind.List != "" && c.mode == Auto
	switch {
	case c.mode == Never, slot.Kind.PatchOnly:
		return jsonPatch
	// However busy it is: an upgrade that meets a claim on a CRD can cost its objects.
	case mayBorrow && !c.claimsDropped:
		return applyAsDeployer
	case c.busy, patchIsSafer && !c.claimsDropped:
		return jsonPatch
	}
	return applyAsOwner
}

// blocks reports whether the claim of a write would get an upgrade rejected that passes without it.
func (how method) blocks(slot target.Slot) bool {
	switch {
	case !slot.Deployer().Applied():
		return false
	case slot.Kind == target.CRD:
		return how != applyAsDeployer
	}
	return slot.Kind.List != "" && how == applyAsOwner
}

// MayBlock reports whether the mode leaves only a write that blocks an upgrade
// of the slot until its release, unless the API server DropsClaims.
func (m *Manager) MayBlock(slot target.Slot) bool {
	return m.circumstances(slot).method(slot).blocks(slot)
}

// choose asks the API server about the admission policy only where that decides.
func (m *Manager) choose(ctx context.Context, t *target.Target, c change) method {
	// An apply cannot remove an annotation or a bundle, which it does not own. That matters only where a patch blocks no upgrade.
	removes := len(c.annotations(t)) < len(c.edits(t)) || len(c.removals) > 0
	if len(c.values) == 0 {
		return jsonPatch
	}
	first := c.values[0]
	if removes && !jsonPatch.blocks(first.Slot) {
		return jsonPatch
	}
	now := m.circumstances(first.Slot)
	now.busy = c.pinSlots
	without := now.method(first.Slot)
	now.claimsDropped = true
	with := now.method(first.Slot)
	if with != without && m.DropsClaims(ctx, t, first) {
		return with
	}
	return without
}
