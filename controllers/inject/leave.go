package inject

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// leave settles the slots of a target that are no longer served, and removes the marks that nothing wants.
func (r *Reconciler) leave(ctx context.Context, ref target.Ref) error {
	t, _ := r.State.Target(ref)
	if t == nil {
		r.State.Ledger.Edit(ref, func(records state.Records) { clear(records) })
		return nil
	}
	if len(r.State.Ledger.Get(ref)) == 0 && t.Marks == "" && t.Overridden == "" {
		return nil
	}
	if err := r.removeAtURLs(ctx, t); err != nil {
		return fmt.Errorf("cannot remove the bundle of a slot that has moved to a URL: %w", err)
	}

	// A record goes only if this sync has seen its slot leave: a later change brings another.
	var parted, forgotten, moved []target.Slot
	t, _ = r.State.Target(ref)
	err := r.Manager.Sync(ctx, t, ssa.Goal{
		Latest: r.latest, Unmark: r.staleMarks, Ours: r.ours(ref),
		Desired: func(t *target.Target) []ssa.Desired {
			fates := r.fates(t)
			parted, forgotten = fates[state.LetGo], fates[state.Forgotten]
			moved = slices.Concat(fates[state.Stray], fates[state.Forgotten])
			return r.parting(t, fates[state.LetGo])
		},
	})
	if err != nil {
		return fmt.Errorf("cannot let go of a slot: %w", err)
	}
	t, winners := r.State.Target(ref)
	if t == nil {
		return nil
	}
	records := r.State.Ledger.Get(ref)
	r.forget(t, winners, forgotten)
	r.part(t, parted)
	for _, slot := range moved {
		if record, recorded := records[slot.Name]; recorded {
			r.State.Strayed.Publish(record.Injection)
		}
	}
	t, err = r.Manager.HandOver(ctx, t)
	r.State.Replied(t)
	return err
}

// fates sorts the slots that have a record, or a mark of ours.
func (r *Reconciler) fates(t *target.Target) map[state.Fate][]target.Slot {
	_, winners := r.State.Target(t.Ref())
	records, fates := r.State.Ledger.Get(t.Ref()), map[state.Fate][]target.Slot{}
	for _, slot := range t.Slots {
		record, recorded := records[slot.Name]
		marked := slices.ContainsFunc(slot.Marks, r.isOurs)
		othersServe := winners[slot.Name] == nil && len(slot.Marks) > 0 && !marked
		switch {
		case othersServe:
			fates[state.Forgotten] = append(fates[state.Forgotten], slot)
		case recorded, marked:
			fate := record.Fate(t, slot, winners[slot.Name], r.State.Get(record.Injection))
			fates[fate] = append(fates[fate], slot)
		}
	}
	return fates
}

func (r *Reconciler) parting(t *target.Target, slots []target.Slot) []ssa.Desired {
	records := r.State.Ledger.Get(t.Ref())
	desired := make([]ssa.Desired, len(slots))
	for i, slot := range slots {
		desired[i] = ssa.Desired{Slot: slot, Bundle: records[slot.Name].Parting(slot)}
	}
	return desired
}

// part notes that slots have been let go, with what they hold now.
func (r *Reconciler) part(t *target.Target, parted []target.Slot) {
	names := sets.New[string]()
	for _, slot := range parted {
		names.Insert(slot.Name)
	}
	r.State.Ledger.Edit(t.Ref(), func(records state.Records) {
		for _, slot := range t.Slots {
			record, recorded := records[slot.Name]
			switch {
			case !recorded, !names.Has(slot.Name):
			case record.Foreign:
				delete(records, slot.Name)
			default:
				record.Parted, record.Value = true, slot.Value()
				records[slot.Name] = record
			}
		}
	})
}

// forget drops the records of the slots that have left or are gone.
func (r *Reconciler) forget(t *target.Target, winners state.Winners, left []target.Slot) {
	remaining := sets.New[string]()
	for _, slot := range t.Slots {
		remaining.Insert(slot.Name)
	}
	for _, slot := range left {
		remaining.Delete(slot.Name)
	}
	r.State.Ledger.Edit(t.Ref(), func(records state.Records) {
		for name, record := range records {
			switch {
			case !remaining.Has(name):
				delete(records, name)
			case winners[name] != nil && winners[name].Suspended:
				record.Value = "" // others may change it now
				records[name] = record
			}
		}
	})
}

// removeAtURLs has the API server use its own roots, as Git asks, unless the new server is seen to need our bundle.
func (r *Reconciler) removeAtURLs(ctx context.Context, t *target.Target) error {
	var unneeded, needed []target.Slot
	probed := map[target.Address]*verify.Servers{}
	probe := func(slot target.Slot) *verify.Servers {
		if probed[slot.Address] == nil {
			probed[slot.Address], _ = r.Probe(ctx, slot.Address, r.Clock.Now())
		}
		return probed[slot.Address]
	}
	fates, records := r.fates(t), r.State.Ledger.Get(t.Ref())
	for _, slot := range fates[state.AtURL] {
		if len(verify.Judge{}.Needs(slot, probe(slot), bundle.Bundle{}, bundle.Bundle{})) > 0 {
			needed = append(needed, slot)
		} else {
			unneeded = append(unneeded, slot)
		}
	}
	// The same commit may have moved a slot while it was still selected. A server that is only silent keeps its bundle.
	for _, slot := range fates[state.LetGo] {
		removable := records[slot.Name].Removable(t, slot) && !slot.Overrides()
		if removable && (verify.Judge{}).Verdict(slot, probe(slot)).Reason == v1alpha1.UnknownAuthorityReason {
			unneeded = append(unneeded, slot)
		}
	}
	if len(probed) == 0 {
		return nil
	}
	// The same commit may have brought a CAInjection for it while the probe ran.
	_, winners := r.State.Target(t.Ref())
	served := func(slot target.Slot) bool { return winners[slot.Name] != nil }
	needed, unneeded = slices.DeleteFunc(needed, served), slices.DeleteFunc(unneeded, served)
	r.tell(t, needed, corev1.EventTypeWarning, v1alpha1.BundleWarningReason,
		"Left the bundle, which nothing keeps up, since the new server needs it; select the slot, or put its CA into Git, for")
	r.forget(t, winners, needed)
	if len(unneeded) == 0 {
		return nil
	}
	latest, err := r.Manager.Remove(ctx, t, unneeded)
	r.State.Replied(latest)
	if slot, _ := latest.Slot(unneeded[0].Name); err == nil && slot.Value() == "" {
		log.FromContext(ctx).Info("Removed the bundle from slots that have moved to a URL")
		r.tell(t, unneeded, corev1.EventTypeNormal, v1alpha1.RemovedReason, "Removed the bundle, so that the API server's own roots verify the new url, from")
	}
	return err
}

func (r *Reconciler) tell(t *target.Target, slots []target.Slot, eventType, reason, message string) {
	for _, slot := range slots {
		if key := r.State.Ledger.Get(t.Ref())[slot.Name].Injection; r.State.Get(key) != nil {
			r.State.Events.Add(key, kube.Event{Type: eventType, Reason: reason, Message: message}, t.NameOf(slot))
		}
	}
}
