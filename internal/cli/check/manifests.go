package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/cli/installation"
	"cagraft.dev/cagraft/internal/cli/manifest"
	"cagraft.dev/cagraft/internal/selector"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// RunOn checks manifests. With a Client, it also tries them on that cluster.
func (c Checker) RunOn(ctx context.Context, manifests *manifest.Set) Report {
	r := c.newRun()
	r.report.Notes, r.inventory.Manifests = slices.Clone(manifests.Notes), manifests
	r.risks.Manifests = manifests.Deployers
	injections := slices.Clone(manifests.Injections)
	if c.Client != nil {
		injections = append(injections, r.liveInjections(ctx, injections)...)
		r.cluster.Installations = installation.Read(ctx, c.Client)
		r.annotationsUnserved = !r.cluster.Installations.ServeAnnotations(ctx, c.Client)
	}
	injectors := r.compile(injections)
	for _, m := range manifests.Targets {
		if !c.Matches(m.Target) {
			continue
		}
		r.report.Checked++
		if m.Kind.Keyed {
			r.checkKey(m.Target, injectors)
			continue
		}
		result := dryRun{deployer: r.likelyDeployer(m)}
		if c.Client != nil {
			r.Progress("Trying " + text.Line(m.Ref().String(), 60))
			var reachable bool
			result, reachable = r.dryRun(ctx, m)
			if !reachable {
				break
			}
		}
		if result.skips(m) {
			r.note("%s is not applied, as its annotations ask of Flux", m.Ref())
			continue
		}
		r.checkManifest(ctx, asDeployed(m, result.deployer).Target, injectors, result)
		r.report.Findings = append(r.report.Findings, slices.Concat(r.referenceFindings(ctx, m.Target), r.lockoutFindings(ctx, m.Target, m.Object))...)
	}
	if unrendered := manifests.Unrendered(); unrendered != "" && r.report.Checked == 0 {
		r.report.Findings = append(r.report.Findings, general(NotRendered, "nothing was checked: "+unrendered))
	} else if unrendered != "" {
		r.note("%s", unrendered)
	}
	if r.kept > 0 {
		r.note("%s would do no harm, since the cluster would keep the injected bundle", text.Count(r.kept, "placeholder"))
	}
	return r.finish()
}

// compile keeps the CAInjections that are in effect.
func (r *run) compile(objects []*v1alpha1.CAInjection) *selector.Index[*state.Injection] {
	injectors := &selector.Index[*state.Injection]{}
	for _, obj := range objects {
		in := state.Compile(obj, r.TrustedNamespaces)
		switch {
		case in.Invalid != nil:
			r.note("%s injects nothing: %v", in.Key.Describe(), in.Invalid)
		case !in.Suspended:
			injectors.Add(in.Selector, in)
			r.cluster.Add(obj)
		}
	}
	return injectors
}

// selected reports whether a CAInjection injects into the slot, and whether any covers it: a CAInjection without sources means that an operator injects.
func selected(injectors *selector.Index[*state.Injection], t *target.Target, slot target.Slot) (injects, covers bool) {
	for in := range injectors.Candidates(t, slot) {
		s := in.Selector
		// Helm and kustomize give a manifest its namespace later.
		if s.Tenant.Namespace == "" {
			s.Tenant = selector.Tenant{Namespace: slot.Service.Namespace, Trusted: true}
		}
		if s.Selects(t, slot) {
			injects, covers = injects || !in.Sourceless, true
		}
	}
	return injects, covers
}

func (r *run) checkManifest(ctx context.Context, t *target.Target, injectors *selector.Index[*state.Injection], result dryRun) {
	warn := func(slot target.Slot, problem Problem, format string, args ...any) {
		r.report.Findings = append(r.report.Findings, finding(t, slot, Warning, problem, remark{text: fmt.Sprintf(format, args...)}))
	}
	_, malformed := t.Reference().Object()
	annotated := t.InjectorAnnotation() != "" && malformed == nil
	for _, slot := range t.Slots {
		injects, covered := selected(injectors, t, slot)
		injected := annotated || injects
		before, after := valueOf(result.live, slot), valueOf(result.merged, slot)
		usesSystemRoots := !slot.NeedsBundle() && slot.Value() == "" && !injected && before == ""
		switch {
		case !slot.HasField, usesSystemRoots:
		case bundle.Usable(slot.Value()) && !injected:
			if problem, message := diagnosis.BundleProblem(slot, time.Now(), r.ExpiryNotice); problem != "" {
				warn(slot, problem, "%s", message)
			}
		case bundle.Usable(before) && after == before, bundle.Usable(after) && after != slot.Value():
			r.kept++
		case t.Kind == target.CRD && t.ForcedByArgoCD() && refusedOverABundle(slot.Value()):
			f := finding(t, slot, Warning, Placeholder, deletedByArgoCD)
			f.DataLoss = true
			if bundle.Usable(before) {
				f.State = Blocks
			}
			r.report.Findings = append(r.report.Findings, f)
		case r.findPolicies(ctx).Guard:
			warn(slot, Placeholder, "its caBundle is a placeholder, and the guard does not keep this slot yet; remove it from the manifest, or have a CAInjection select the slot")
		default:
			warn(slot, Placeholder, "its caBundle is a placeholder, which each deploy writes over the injected one; remove it from the manifest, or install the guard")
		}
		// A bundle on the cluster shows that something, such as the operator itself, injects it.
		hasBundle := bundle.Usable(slot.Value()) || bundle.Usable(before)
		if !slot.NeedsBundle() || covered || hasBundle || r.uninjected.Has(slot.Service) {
			continue
		}
		switch {
		case annotated && r.annotationsUnserved:
			r.uninjected.Insert(slot.Service)
			warn(slot, NotInjected, "it has only cainjector's annotation, and neither cainjector nor cagraft appears to serve annotations; "+
				"create a CAInjection with 'cagraft migrate -f', or run cagraft with --cert-manager-annotations")
		case !annotated:
			r.uninjected.Insert(slot.Service)
			warn(slot, NotInjected, "it calls Service %s, and neither a CAInjection nor a valid annotation for cainjector covers it; add a CAInjection, unless the operator injects the CA itself", slot.Service)
		}
	}
}

// checkKey is checkManifest for a ConfigMap or Secret.
func (r *run) checkKey(t *target.Target, injectors *selector.Index[*state.Injection]) {
	r.report.Findings = append(r.report.Findings, keyFindings(t)...)
	for _, slot := range t.Slots {
		injected, _ := selected(injectors, t, slot)
		switch {
		case injected && slot.HasField:
			r.report.Findings = append(r.report.Findings, finding(t, slot, Warning, Placeholder, remark{text: "the manifest sets this key, so each deploy overwrites the injected bundle; " + t.PlaceholderRemedy()}))
		case !injected:
			r.report.Findings = append(r.report.Findings, finding(t, slot, Warning, NotInjected, remark{text: "its label asks for a bundle, but no CAInjection selects it; add a CAInjection"}))
		}
	}
}

// valueOf returns what another version of a target, which may be nil, has in that slot.
func valueOf(t *target.Target, slot target.Slot) string {
	if t != nil {
		if other, found := t.Slot(slot.Name); found {
			return other.Value()
		}
	}
	return ""
}
