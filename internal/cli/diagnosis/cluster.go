// Package diagnosis tells the commands who serves a slot, and what is known of its calls. check, explain and list only print its results.
package diagnosis

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/installation"
	"cagraft.dev/cagraft/internal/endpoints"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/selector"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// Cluster holds what a command has read from a cluster. It connects only to the API server.
type Cluster struct {
	Client client.Client
	// Note is told what could not be found out.
	Note func(format string, args ...any)
	// ReadsSources makes Diagnose read the sources of each injector too, which takes more requests.
	ReadsSources bool

	Installations installation.All
	// Complete is set if all CAInjections could be read.
	Complete bool

	injectors map[state.Key]*Injector
	index     selector.Index[*Injector]
	found     map[target.Address]endpoints.Found
}

// Injector is a CAInjection, or an annotation, with its sources.
type Injector struct {
	state.Inferred
	// LoadErr is what is wrong with its sources, if they have been read.
	LoadErr *source.Error

	loaded source.Loaded
	read   bool
}

// Read loads the installations and the CAInjections. A user who may not list all CAInjections may
// still be allowed to list those in the given namespaces.
func (c *Cluster) Read(ctx context.Context, namespaces ...string) error {
	c.Installations = installation.Read(ctx, c.Client)
	add := func(obj *v1alpha1.CAInjection) { c.Add(obj) }
	err := kube.EachCAInjection(ctx, c.Client, "", add)
	c.Complete = err == nil
	if apierrors.IsForbidden(err) {
		for namespace := range sets.New(namespaces...).Delete("") {
			_ = kube.EachCAInjection(ctx, c.Client, namespace, add) // the first error covers it
		}
	}
	return err
}

// Add indexes a CAInjection by everything that it could select, since only the controller knows
// whether its namespace is trusted.
func (c *Cluster) Add(obj *v1alpha1.CAInjection) *Injector {
	if known := c.injectors[state.KeyOf(obj)]; known != nil {
		return known
	}
	// A bundle can be large, and there may be many.
	obj.ManagedFields = nil
	if stored := obj.Status.Bundle; stored != nil {
		stored.PEM = ""
		for i := range stored.Adopted {
			stored.Adopted[i].PEM, stored.Adopted[i].Slots = "", nil
		}
	}
	in := c.keep(state.Infer(obj))
	c.index.Add(in.Selector, in)
	return in
}

func (c *Cluster) keep(inferred state.Inferred) *Injector {
	if c.injectors == nil {
		c.injectors = map[state.Key]*Injector{}
	}
	c.injectors[inferred.Key] = cmp.Or(c.injectors[inferred.Key], &Injector{Inferred: inferred})
	return c.injectors[inferred.Key]
}

// CAInjection returns the CAInjection of that name, or nil if it has not been read.
func (c *Cluster) CAInjection(key client.ObjectKey) *Injector {
	return c.injectors[state.Key{Kind: state.CAInjection, ObjectKey: key}]
}

// CAInjections yields the CAInjections that have been read, in no order.
func (c *Cluster) CAInjections() iter.Seq[*Injector] {
	return func(yield func(*Injector) bool) {
		for key, in := range c.injectors {
			if key.Kind == state.CAInjection && !yield(in) {
				return
			}
		}
	}
}

// Selecting returns the CAInjection that wins a slot, or nil.
func (c *Cluster) Selecting(t *target.Target, slot target.Slot) (winner *Injector) {
	for in := range c.index.Candidates(t, slot) {
		if !in.For(t).Selector.Selects(t, slot) {
			continue
		}
		if winner == nil || in.For(t).Compare(winner.For(t)) < 0 {
			winner = in
		}
	}
	return winner
}

// injectorOf returns the injector that gets the slot, or else an injector that is denied the slot, or nil.
func (c *Cluster) injectorOf(t *target.Target, slot target.Slot) (in *Injector, denied bool) {
	in = c.Selecting(t, slot)
	if t.InjectorAnnotation() != "" {
		annotation := c.keep(c.Installations.Annotation(t.Reference()))
		if in == nil || annotation.Compare(in.For(t)) < 0 {
			in = annotation
		}
	}
	if in != nil {
		return in, false
	}
	for candidate := range c.index.Candidates(t, slot) {
		isDenied := slices.ContainsFunc(candidate.For(t).Selector.Select(t).Denied, func(s target.Slot) bool { return s.Name == slot.Name })
		if !isDenied {
			continue
		}
		if in == nil || candidate.Key.String() < in.Key.String() {
			in = candidate
		}
	}
	return in, in != nil
}

// load reads the sources as the controller would, with the user's permissions.
func (c *Cluster) load(ctx context.Context, in *Injector) {
	if in.read || !c.ReadsSources {
		return
	}
	in.read = true
	loader := source.Loader{Client: c.Client, EnsureWatch: func(context.Context, *kube.Resource) error { return nil }}
	var err error
	key := in.Key
	switch {
	case in.Invalid != nil, in.Sourceless, key.Kind == state.Annotation && key.Reference().Annotation == target.InjectFromAPIServer:
	case key.Kind == state.Annotation:
		in.loaded, err = loader.LoadReference(ctx, key.Reference(), time.Now(), func(kube.Ref) {})
	default:
		in.loaded, err = loader.Load(ctx, in.Object, time.Now(), func(kube.Ref) {})
	}
	in.LoadErr, _ = errors.AsType[*source.Error](err)
	if in.LoadErr != nil && in.LoadErr.Unread {
		c.Note("the sources of %s could not be read: %v", in.Key.Describe(), errors.Unwrap(in.LoadErr.Err))
		in.LoadErr = nil
	}
}

// find asks the cluster once for each address.
func (c *Cluster) find(ctx context.Context, a target.Address) endpoints.Found {
	found, known := c.found[a]
	if known || !a.NeedsBundle() {
		return found
	}
	found, err := endpoints.Find(ctx, c.Client, a)
	if err != nil {
		c.Note("cannot tell whether each Service has a ready endpoint; you need permission to read Services and EndpointSlices")
	}
	if c.found == nil {
		c.found = map[target.Address]endpoints.Found{}
	}
	c.found[a] = found
	return found
}
