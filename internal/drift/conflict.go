package drift

import (
	"fmt"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
)

// conflictingManager is what is known about the field manager that last overwrote a slot.
type conflictingManager struct {
	// name is empty if the manager cannot be identified.
	name     string
	deployer bool
	// traceless is set if the manager left no claim, and is only suspected because of how it deploys.
	traceless bool
	// annotated is set if the manager took its claim back on a target that still has one of cainjector's annotations.
	annotated bool
	// injects is set if the slot gets its bundle from this manager, and not from cagraft.
	injects bool
}

func writerOf(t *target.Target, slot target.Slot) conflictingManager {
	for _, claim := range slot.Claims {
		// Look for the deployer by its name, since helm-controller corrects drift with an Update entry next to its Apply entry.
		if claim.Bundle && claim.Manager != ownership.FieldManager {
			return conflictingManager{name: claim.Manager, deployer: slot.MayBeDeployer(claim.Manager)}
		}
	}
	if helm := t.HelmWipes(slot); helm != "" && slot.Value() == "" {
		return conflictingManager{name: helm, deployer: true, traceless: true}
	}
	return conflictingManager{}
}

// persistent reports whether the manager is sure to write again, so that a single overwrite is already a conflict.
func (m conflictingManager) persistent() bool { return m.deployer || m.annotated }

// Conflict is a contested target, as the Contested condition gives it.
type Conflict struct {
	Target          target.Ref
	Reason, Message string
}

// Conflict says who keeps changing the target, and what to do about it.
func (d Tracker) Conflict(t *target.Target) Conflict {
	conflict := func(reason, format string, args ...any) Conflict {
		return Conflict{t.Ref(), reason, t.Ref().String() + ": " + fmt.Sprintf(format, args...)}
	}
	m := d.conflicting
	switch {
	case m.injects:
		reason := v1alpha1.OverwrittenReason
		if m.annotated {
			reason = v1alpha1.InjectorRunningReason
		}
		return conflict(reason, "field manager %q keeps taking its claim back; install cagraft's admission policy, so that a claim on caBundle alone no longer blocks upgrades", m.name)
	case m.annotated:
		return conflict(v1alpha1.InjectorRunningReason, "field manager %q takes its claim back each time; %s", m.name, t.AnnotationRemedy())
	case m.traceless:
		return conflict(v1alpha1.PlaceholderReason, `the bundle was emptied, most likely by its deployer %q, which empties it when the manifest has caBundle: "" `+
			"or when it replaces the object; %s", m.name, t.PlaceholderRemedy())
	case m.deployer:
		return conflict(v1alpha1.PlaceholderReason, "its deployer %q overwrites the bundle; %s", m.name, t.PlaceholderRemedy())
	case m.name != "":
		return conflict(v1alpha1.OverwrittenReason, "field manager %q keeps writing caBundle; stop it from doing so, or deselect the slot", m.name)
	}
	return conflict(v1alpha1.OverwrittenReason, "a writer that leaves no trace in managedFields keeps changing caBundle; "+
		"find it in the API server's audit log and stop it, or deselect the slot")
}
