package explain

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/target"
)

// located is a slot that is to be explained.
type located struct {
	target *target.Target
	target.Slot
}

func slotsOf(t *target.Target, slots []target.Slot) (all []located) {
	for _, slot := range slots {
		all = append(all, located{t, slot})
	}
	return all
}

// find takes KIND/NAME, or the bare name of a webhook or a target.
func (e *explainer) find(ctx context.Context, subject string) ([]located, error) {
	// A name is often copied from an error, with its quotation marks.
	subject = strings.Trim(strings.TrimSpace(subject), `"'\:,`)
	if address, err := url.Parse(subject); err == nil && address.Scheme == "https" {
		subject = address.Host
	}
	kindName, name, qualified := strings.Cut(subject, "/")
	kind := e.kinds.Meant(kindName)
	short := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(kindName), "."+v1alpha1.GroupVersion.Group), "s")
	switch {
	case kindName == "", qualified && name == "":
		return nil, fmt.Errorf("%q lacks a name; give KIND/NAME, or the name of a webhook", subject)
	case !qualified:
		return e.findNamed(ctx, kindName)
	case short == "webhook":
		return e.findNamed(ctx, name)
	case short == "cainj" || short == "cainjection":
		return e.findServed(ctx, name)
	case kind == nil && strings.Contains(kindName, "."):
		return e.findNamed(ctx, subject)
	case kind == nil:
		return nil, fmt.Errorf("%q is not a known kind; use crd, validating, mutating, apiservice, configmap, secret, webhook, cainjection, or a kind that you add with --extra-kind", kindName)
	}
	ref := target.Ref{Kind: kind, Name: name}
	if kind.Keyed {
		key := e.qualify(name)
		ref.Namespace, ref.Name = key.Namespace, key.Name
	}
	t, err := target.Get(ctx, e.client, ref)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read %s; correct its name, or get permission to read it: %w", ref, err)
	case len(t.Slots) == 0:
		e.report.Notes.Add("%s has no slot, since %s", ref, t.Skip.Message)
	}
	return slotsOf(t, t.Slots), nil
}

// findNamed looks at the other kinds only if no webhook has the name, since CRDs are slow to list.
func (e *explainer) findNamed(ctx context.Context, name string) (found []located, err error) {
	for _, kinds := range [][]*target.Kind{{target.Validating, target.Mutating}, append([]*target.Kind{target.APIService, target.CRD}, e.kinds.Optional()...)} {
		err := e.scan(ctx, kinds, func(t *target.Target) {
			found = append(found, slotsOf(t, slices.DeleteFunc(slices.Clone(t.Slots), func(s target.Slot) bool { return !answersTo(t, s, name) }))...)
		})
		if err != nil || slices.ContainsFunc(found, func(l located) bool { return l.Name == name || l.target.Name == name }) {
			return found, err
		}
	}
	if len(found) == 0 {
		err = fmt.Errorf(`no webhook, server, or target with a slot is named %q; give the name in 'failed calling webhook "NAME"', or KIND/NAME`, name)
	}
	return found, err
}

// answersTo reports whether an error of the API server could name the slot in that way.
func answersTo(t *target.Target, slot target.Slot, name string) bool {
	names := []string{slot.Name, t.Name, slot.ServerName(), slot.HostPort()}
	first, group, _ := strings.Cut(t.Name, ".")
	if t.Kind == target.APIService {
		names = append(names, group+"/"+first)
	}
	for _, version := range t.Versions.All {
		names = append(names, t.Versions.Kind+"."+group, group+"/"+version.Name, group+"/"+version.Name+", Kind="+t.Versions.Kind)
	}
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// qualify takes NAME or NAMESPACE/NAME.
func (e *explainer) qualify(name string) client.ObjectKey {
	if namespace, name, qualified := strings.Cut(name, "/"); qualified {
		return client.ObjectKey{Namespace: namespace, Name: name}
	}
	return client.ObjectKey{Namespace: e.namespace, Name: name}
}

func (e *explainer) findServed(ctx context.Context, name string) (found []located, err error) {
	key := e.qualify(name)
	obj := &v1alpha1.CAInjection{}
	if err := e.client.Get(ctx, key, obj); err != nil {
		return nil, fmt.Errorf("cannot read CAInjection %s; correct its name or --namespace: %w", key, err)
	}
	in := e.cluster.Add(obj)
	kinds := slices.DeleteFunc(slices.Clone(e.kinds), func(k *target.Kind) bool { return k.Keyed && !in.Selector.AsksFor(k.Name) })
	err = e.scan(ctx, kinds, func(t *target.Target) {
		selection := in.For(t).Selector.Select(t)
		found = append(found, slotsOf(t, slices.Concat(selection.Slots, selection.Denied))...)
	})
	if len(found) == 0 {
		e.report.Notes.Add("CAInjection %s selects no slot; correct spec.targets. Its Ready condition says: %q", key, conditions.GetMessage(obj, meta.ReadyCondition))
	}
	return found, err
}

// scan goes on past a kind that may not be listed.
func (e *explainer) scan(ctx context.Context, kinds []*target.Kind, visit func(*target.Target)) error {
	var errs []error
	for _, kind := range kinds {
		if err := kube.EachTarget(ctx, e.client, kind, labels.Everything(), visit); apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			e.report.Notes.Add("kind %s was not searched: %v", kind.Name, err)
		} else if err != nil {
			errs = append(errs, fmt.Errorf("cannot list kind %s; check the connection and your credentials: %w", kind.Name, err))
			break
		}
	}
	return errors.Join(errs...)
}
