// Package migrate turns cainjector's annotations into CAInjections.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/selector"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

// maxTargets is the bound on spec.targets.
const maxTargets = 64

// rootCA is the ConfigMap in which each namespace has the API server's CA.
const rootCA = "kube-root-ca.crt"

// Options is what a conversion needs to know besides the targets.
type Options struct {
	TrustedNamespaces []string
	// Allows reports whether a Secret lets annotated targets use it.
	Allows func(context.Context, client.ObjectKey) (bool, error)
}

// Result is a conversion, in an order that does not depend on that of the input.
type Result struct {
	Injections []v1alpha1.CAInjection

	Unconverted, PassedOver, Denied, Annotations []string
}

// origin is one source of one namespace.
type origin struct{ namespace, name, annotation string }

// Convert makes one CAInjection for each source that targets are annotated with. It
// takes all targets, since a selector must not cover one that is not.
func Convert(ctx context.Context, targets []*target.Target, o Options) Result {
	versions, passedOver := map[target.Ref][]*target.Target{}, sets.New[string]()
	for _, t := range targets {
		if t.Reference() != (target.Reference{}) {
			versions[t.Ref()] = append(versions[t.Ref()], t)
		} else if value, ok := t.Annotations[target.InjectFromAPIServer]; ok {
			passedOver.Insert(fmt.Sprintf(`%s: cainjector does not serve it, since %s is %q and not "true"`, t.Ref(), target.InjectFromAPIServer, value))
		} else if i := slices.IndexFunc(target.InjectorAnnotations, labels.Set(t.Labels).Has); i >= 0 {
			passedOver.Insert(fmt.Sprintf("%s: cainjector does not serve it, since %s is a label, not an annotation", t.Ref(), target.InjectorAnnotations[i]))
		}
	}

	var r Result
	all, groups := newTopology(targets), map[origin][]target.Ref{}
	for _, ref := range slices.SortedFunc(maps.Keys(versions), target.Ref.Compare) {
		from, err := o.originOf(ctx, versions[ref], all.slots[ref])
		if err != nil {
			r.Unconverted = append(r.Unconverted, fmt.Sprintf("%s: %v", ref, err))
			continue
		}
		groups[from] = append(groups[from], ref)
		r.advise(versions[ref], all.slots[ref], selector.Tenant{Namespace: from.namespace, Trusted: slices.Contains(o.TrustedNamespaces, from.namespace)})
	}

	taken := sets.New[client.ObjectKey]()
	for _, from := range slices.SortedFunc(maps.Keys(groups), func(a, b origin) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name), cmp.Compare(a.annotation, b.annotation))
	}) {
		selectors, unlisted := all.selectors(from.namespace, groups[from])
		for _, ref := range unlisted {
			passedOver.Insert(fmt.Sprintf("%s: it has no slot, and is selected once it calls a Service that the CAInjection lists", ref))
		}
		key, n := client.ObjectKey{Namespace: from.namespace, Name: from.name}, 2
		for chunk := range slices.Chunk(selectors, maxTargets) {
			for ; taken.Has(key); n++ {
				key.Name = fmt.Sprintf("%s-%d", strings.TrimRight(fmt.Sprintf("%.240s", from.name), ".-"), n)
			}
			taken.Insert(key)
			r.Injections = append(r.Injections, v1alpha1.CAInjection{
				TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.CAInjectionKind},
				ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
				Spec:       v1alpha1.CAInjectionSpec{Sources: []v1alpha1.Source{from.source()}, Targets: chunk},
			})
		}
	}
	r.PassedOver = sets.List(passedOver)
	return r
}

// originOf takes all manifests of one target.
func (o Options) originOf(ctx context.Context, versions []*target.Target, slots []target.Slot) (origin, error) {
	t, reference := versions[0], versions[0].Reference()
	if slices.ContainsFunc(versions, func(other *target.Target) bool { return other.Reference() != reference }) {
		return origin{}, errors.New("its manifests have different annotations; pass only the rendered manifests of one cluster")
	}
	if len(validation.IsDNS1123Subdomain(strings.TrimSuffix(t.Name, "."))) > 0 {
		return origin{}, errors.New("its name is not valid; render the manifests first")
	}
	key, err := reference.Object()
	if err != nil {
		return origin{}, fmt.Errorf("%w, or render the manifests first", err)
	}

	switch reference.Annotation {
	case target.InjectFromSecret:
		if allowed, err := o.Allows(ctx, key); err != nil {
			return origin{}, fmt.Errorf("cannot tell whether Secret %s allows injection: %w", key, err)
		} else if !allowed {
			return origin{}, fmt.Errorf(`cainjector does not serve it, since Secret %s lacks the annotation %s: "true"; write a CAInjection if it should be served`, key, source.AllowInjection)
		}
	case target.InjectFromAPIServer:
		i := slices.IndexFunc(slots, func(s target.Slot) bool { return s.Service.Namespace != "" })
		if i < 0 {
			return origin{}, fmt.Errorf("it calls no Service, so its namespace is unknown; write a CAInjection with the ConfigMap %s as its source", rootCA)
		}
		key = client.ObjectKey{Namespace: slots[i].Service.Namespace, Name: "apiserver-ca"}
	}
	return origin{key.Namespace, key.Name, reference.Annotation}, nil
}

func (o origin) source() v1alpha1.Source {
	switch o.annotation {
	case target.InjectFromSecret:
		return v1alpha1.Source{Secret: &v1alpha1.KeyReference{Name: o.name}}
	case target.InjectFromCertificate:
		return v1alpha1.Source{Certificate: &v1alpha1.CertificateReference{Name: o.name}}
	}
	return v1alpha1.Source{ConfigMap: &v1alpha1.KeyReference{Name: rootCA}}
}

func (r *Result) advise(versions []*target.Target, slots []target.Slot, tenant selector.Tenant) {
	denied, annotations := sets.New[string](), sets.New[string]()
	for _, t := range versions {
		for _, slot := range slots {
			if !tenant.MayWrite(t, slot) {
				denied.Insert(fmt.Sprintf("%s: %s is not for a Service of namespace %s; %s", t.Ref(), slot.Describe(), tenant.Namespace, tenant.AccessRemedy(t)))
			}
		}
		for _, key := range target.InjectorAnnotations {
			if _, ok := t.Annotations[key]; ok {
				annotations.Insert(t.UnannotateCommand(key))
			}
		}
	}
	r.Denied, r.Annotations = append(r.Denied, sets.List(denied)...), append(r.Annotations, sets.List(annotations)...)
}
