package check

import (
	"slices"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/target"
)

func (r *run) isAskedFor(kind *target.Kind) bool {
	return slices.ContainsFunc(slices.Collect(r.cluster.CAInjections()), func(in *diagnosis.Injector) bool { return in.Selector.AsksFor(kind.Name) })
}

// unmanagedFindings reports each bundle that neither Git nor an injector will ever renew.
func (r *run) unmanagedFindings(t *target.Target) (findings []Finding) {
	for _, slot := range t.Slots {
		cause := r.whyUnmanaged(t, slot)
		if cause == "" {
			continue
		}
		remarks := []remark{{text: "nothing updates this bundle, so calls will fail once the server's CA changes: " + cause}}
		switch {
		case slot.OverridesPlaceholder():
			remarks = append(remarks, remark{text: "The next deploy would write a placeholder over the bundle"})
		case slot.Overrides():
			remarks = append(remarks, remark{text: "The next deploy would write the manifest's caBundle over the bundle, which fails if the manifest has a placeholder"})
		case slot.Deployed():
			remarks = append(remarks, remark{text: "Its manifest has a caBundle, which may be a placeholder that the next deploy would write"})
		}
		findings = append(findings, finding(t, slot, Warning, UnmanagedBundle, remarks...))
	}
	return findings
}

func (r *run) whyUnmanaged(t *target.Target, slot target.Slot) string {
	// Without managedFields, the deployer's own value would look unowned too.
	unowned := len(slot.Claimants()) == 0 && len(t.Managers) > 0
	leftByUs := unowned || slot.Intact()
	if !r.cluster.Complete || !leftByUs || !bundle.Usable(slot.Value()) {
		return ""
	}
	in, uninstalled := r.cluster.Selecting(t, slot), r.cluster.Installations.Uninstalled()
	switch {
	case in != nil && uninstalled:
		return in.Key.Describe() + " selects it, but cagraft is not installed; install cagraft again, or put the CA into the manifest"
	case in != nil:
		return ""
	case t.InjectorAnnotation() == "":
		return "no manager owns it, and no CAInjection selects it; add a CAInjection, or put the CA into the manifest"
	case uninstalled && slot.Mark.Exists():
		return "cagraft used to serve its annotation, but is no longer installed; install cagraft or cainjector"
	}
	return ""
}
