package check

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/selector"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// keepers is what may keep the bundles of a cluster up.
type keepers struct {
	// known is set if all CAInjections could be read.
	known      bool
	injections selector.Index[state.Inferred]
	// kinds has those that they ask for.
	kinds sets.Set[string]
	// uninstalled is set if the cluster has no trace of a controller.
	uninstalled bool
}

// add files a CAInjection by all that it could select, since only the controller knows whether it is trusted.
func (k *keepers) add(obj *v1alpha1.CAInjection) {
	// A bundle can be large, and there may be many.
	obj.Status.Bundle, obj.ManagedFields = nil, nil
	in := state.Infer(obj)
	k.injections.Add(in.Selector, in)
	for _, entry := range obj.Spec.Targets {
		k.kinds.Insert(entry.Kind)
	}
}

func (k *keepers) selecting(t *target.Target, slot target.Slot) (state.Key, bool) {
	for in := range k.injections.Candidates(t, slot) {
		if in.For(t).Selector.Selects(t, slot) {
			return in.Key, true
		}
	}
	return state.Key{}, false
}

// unmanagedFindings reports each bundle that neither Git nor an injector will ever renew.
func (k *keepers) unmanagedFindings(t *target.Target) (findings []Finding) {
	for _, slot := range t.Slots {
		cause := k.whyUnmanaged(t, slot)
		if cause == "" {
			continue
		}
		remarks := []remark{{text: "nothing keeps its bundle up, so calls fail once the server has another CA: " + cause}}
		switch {
		case slot.OverridesPlaceholder():
			remarks = append(remarks, remark{text: "The next deploy would write a placeholder over it"})
		case slot.Overrides():
			remarks = append(remarks, remark{text: "The next deploy would write the caBundle of its manifest over it, which fails if that is a placeholder"})
		case slot.Deployed():
			remarks = append(remarks, remark{text: "Its manifest has a caBundle, which may be a placeholder that the next deploy would write"})
		}
		findings = append(findings, finding(t, slot, Warning, UnmanagedBundle, remarks...))
	}
	return findings
}

func (k *keepers) whyUnmanaged(t *target.Target, slot target.Slot) string {
	// Without managedFields, the deployer's own value would look unowned too.
	unowned := len(slot.Claimants()) == 0 && len(t.Managers) > 0
	leftByUs := unowned || slot.Intact()
	if !k.known || !leftByUs || !bundle.Usable(slot.Value()) {
		return ""
	}
	key, selected := k.selecting(t, slot)
	switch {
	case selected && k.uninstalled:
		return key.Describe() + " selects it, but cagraft is not installed; install it again, or put the CA into the manifest"
	case selected:
		return ""
	case t.InjectorAnnotation() == "":
		return "no manager owns it, and no CAInjection selects it; add one, or put the CA into the manifest"
	case k.uninstalled && slot.Mark.Exists():
		return "cagraft served its annotation, and is not installed; install that or cainjector"
	}
	return ""
}
