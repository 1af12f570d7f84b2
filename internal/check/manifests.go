package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/manifest"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// RunOn checks manifests. With a Client, it also tries them on that cluster.
func (c Checker) RunOn(ctx context.Context, manifests *manifest.Set) Report {
	r := c.newRun()
	r.report.Notes = slices.Clone(manifests.Notes)
	injections := slices.Clone(manifests.Injections)
	if c.Client != nil {
		injections = append(injections, r.liveInjections(ctx, injections)...)
	}
	injectors := r.compile(injections)
	for _, m := range manifests.Targets {
		if !slices.Contains(c.Kinds, m.Kind) || !c.Selector.Matches(labels.Set(m.Labels)) || !target.MatchWildcard(cmp.Or(c.Name, "*"), m.Name) {
			continue
		}
		r.report.Checked++
		var tried trial
		if c.Client != nil {
			r.Progress("Trying " + text.Line(m.Ref().String(), 60))
			var reachable bool
			if tried, reachable = r.try(ctx, m); !reachable {
				break
			}
		}
		r.checkManifest(m.Target, injectors, tried)
	}
	if r.kept > 0 {
		r.note("%s would not reach the cluster, which keeps its bundle", text.Count(r.kept, "placeholder"))
	}
	return r.finish()
}

// compile keeps the CAInjections that inject.
func (r *run) compile(objects []*v1alpha1.CAInjection) []*injection.Injection {
	var injectors []*injection.Injection
	for _, obj := range objects {
		switch in := injection.Compile(obj, r.TrustedNamespaces); {
		case in.Invalid != nil:
			r.note("%s injects nothing: %v", in.Key.Describe(), in.Invalid)
		case !in.Sourceless && !in.Suspended:
			injectors = append(injectors, in)
		}
	}
	return injectors
}

func selects(in *injection.Injection, t *target.Target, slot target.Slot) bool {
	selector := in.Selector
	// Helm and kustomize give a manifest its namespace later.
	if selector.Tenant.Namespace == "" {
		selector.Tenant = target.Tenant{Namespace: slot.Service.Namespace, Trusted: true}
	}
	return slices.ContainsFunc(selector.Select(t).Slots, func(s target.Slot) bool { return s.Name == slot.Name })
}

func (r *run) checkManifest(t *target.Target, injectors []*injection.Injection, tried trial) {
	warn := func(slot target.Slot, problem Problem, format string, args ...any) {
		r.report.Findings = append(r.report.Findings, finding(t, slot, Warning, problem, remark{text: fmt.Sprintf(format, args...)}))
	}
	_, malformed := t.Reference().Object()
	for _, slot := range t.Slots {
		injected := t.InjectorAnnotation() != "" && malformed == nil ||
			slices.ContainsFunc(injectors, func(in *injection.Injection) bool { return selects(in, t, slot) })
		before, after := valueOf(tried.live, slot), valueOf(tried.merged, slot)
		switch {
		case !slot.HasField, slot.Value() == "" && slot.Service.Name == "" && !injected && before == "":
		case usable(slot.Value()) && !injected:
			if problem, message := bundleProblem(slot, time.Now(), r.ExpiryNotice); problem != "" {
				warn(slot, problem, "%s", message)
			}
		case usable(before) && after == before:
			r.kept++
		default:
			warn(slot, Placeholder, "its caBundle is a placeholder, which each deploy writes over the injected one; remove it from the manifest, or install the guard")
		}
		// A bundle on the cluster shows that something, such as the operator itself, injects it.
		if slot.Service.Name != "" && !injected && !usable(slot.Value()) && !usable(before) {
			warn(slot, NotInjected, "it calls Service %s, and neither a CAInjection nor a valid annotation for cainjector covers it; add one, unless its operator injects it", slot.Service)
		}
	}
}

func usable(value string) bool {
	trusted, _ := bundle.Trusted(value)
	return !trusted.Empty()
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
