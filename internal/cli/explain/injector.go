package explain

import (
	"context"
	"errors"
	"slices"
	"time"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// injector is a CAInjection, or an annotation, with its sources.
type injector struct {
	state.Inferred
	// loaded is nil until its sources have been read.
	loaded  *source.Loaded
	loadErr *source.Error
}

func (e *explainer) add(obj *v1alpha1.CAInjection) *injector {
	key := state.KeyOf(obj)
	if e.injectors[key] == nil {
		obj.ManagedFields = nil
		e.injectors[key] = &injector{Inferred: state.Infer(obj)}
	}
	return e.injectors[key]
}

// injectorOf returns the one that gets the slot, or else one that is denied it, or nil.
func (e *explainer) injectorOf(l located) (in *injector, denied bool) {
	isSlot := func(s target.Slot) bool { return s.Name == l.Name }
	var candidates []state.Candidate
	for _, candidate := range e.injectors {
		compiled := candidate.For(l.target)
		selection := compiled.Selector.Select(l.target)
		switch {
		case slices.ContainsFunc(selection.Slots, isSlot):
			candidates = append(candidates, state.Candidate{Injection: compiled, Slots: []string{l.Name}})
		case slices.ContainsFunc(selection.Denied, isSlot) && (in == nil || compiled.Key.String() < in.Key.String()):
			in = candidate
		}
	}
	if winner := state.ChooseWinners(candidates)[l.Name]; winner != nil {
		return e.injectors[winner.Key], false
	}
	return in, in != nil
}

func (e *explainer) addAnnotation(t *target.Target) {
	if in := e.installations.Annotation(t.Reference()); t.InjectorAnnotation() != "" && e.injectors[in.Key] == nil {
		e.injectors[in.Key] = &injector{Inferred: in}
	}
}

// load reads the sources as the controller would, with the user's permissions.
func (e *explainer) load(ctx context.Context, in *injector) {
	if in.loaded != nil {
		return
	}
	in.loaded = &source.Loaded{}
	loader := source.Loader{Client: e.client, EnsureWatch: func(context.Context, *kube.Resource) error { return nil }}
	var err error
	key := in.Key
	switch {
	case in.Invalid != nil, in.Sourceless, key.Kind == state.Annotation && key.Reference().Annotation == target.InjectFromAPIServer:
	case key.Kind == state.Annotation:
		*in.loaded, err = loader.LoadReference(ctx, key.Reference(), time.Now(), func(kube.Ref) {})
	default:
		*in.loaded, err = loader.Load(ctx, in.Object, time.Now(), func(kube.Ref) {})
	}
	in.loadErr, _ = errors.AsType[*source.Error](err)
	if in.loadErr != nil && in.loadErr.Unread {
		e.note("the sources of %s were not looked at: %v", in.Key.Describe(), errors.Unwrap(in.loadErr.Err))
		in.loadErr = nil
	}
}
