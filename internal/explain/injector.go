package explain

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

// injector is a CAInjection, or an annotation, whose obj is then empty.
type injector struct {
	obj *v1alpha1.CAInjection
	// trusted is plain, if its namespace were trusted.
	plain, trusted *injection.Injection
	// loaded is nil until its sources have been read.
	loaded  *source.Loaded
	loadErr *source.Error
}

func (e *explainer) add(obj *v1alpha1.CAInjection) *injector {
	key := injection.KeyOf(obj)
	if e.injectors[key] == nil {
		obj.ManagedFields = nil
		e.injectors[key] = &injector{obj: obj, plain: injection.Compile(obj, nil), trusted: injection.Compile(obj, []string{obj.Namespace})}
	}
	return e.injectors[key]
}

func (in *injector) row(t *target.Target) v1alpha1.TargetStatus {
	rows := in.obj.Status.Targets
	if i := slices.IndexFunc(rows, func(row v1alpha1.TargetStatus) bool { return row.Kind == t.Kind.Name && row.Name == t.Name }); i >= 0 {
		return rows[i]
	}
	return v1alpha1.TargetStatus{}
}

// compileFor goes by the status for whether the namespace is trusted, which only the controller knows.
func (in *injector) compileFor(t *target.Target) *injection.Injection {
	serves := func(slot target.Slot) bool {
		return !in.plain.Selector.Tenant.MayWrite(t, slot) &&
			slices.ContainsFunc(in.obj.Status.Servers, func(s v1alpha1.ServerStatus) bool { return s.Address == slot.HostPort() })
	}
	mayWrite := func(slot target.Slot) bool { return in.plain.Selector.Tenant.MayWrite(t, slot) }
	if slices.ContainsFunc(t.Slots, serves) || in.row(t).State == v1alpha1.TargetInjected && !slices.ContainsFunc(t.Slots, mayWrite) {
		return in.trusted
	}
	return in.plain
}

// injectorOf returns the one that gets the slot, or else one that is denied it, or nil.
func (e *explainer) injectorOf(l located) (in *injector, denied bool) {
	isSlot := func(s target.Slot) bool { return s.Name == l.Name }
	var candidates []injection.Candidate
	for _, candidate := range e.injectors {
		compiled := candidate.compileFor(l.target)
		switch selection := compiled.Selector.Select(l.target); {
		case slices.ContainsFunc(selection.Slots, isSlot):
			candidates = append(candidates, injection.Candidate{Injection: compiled, Slots: []string{l.Name}})
		case slices.ContainsFunc(selection.Denied, isSlot) && (in == nil || compiled.Key.String() < in.plain.Key.String()):
			in = candidate
		}
	}
	if winner := injection.ChooseWinners(candidates)[l.Name]; winner != nil {
		return e.injectors[winner.Key], false
	}
	return in, in != nil
}

func (e *explainer) addAnnotation(t *target.Target) {
	if in := injection.FromAnnotation(t.Reference()); t.InjectorAnnotation() != "" && e.injectors[in.Key] == nil {
		e.injectors[in.Key] = &injector{obj: &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Generation: -1}}, plain: in, trusted: in}
	}
}

// load reads the sources as the controller would, with the user's permissions.
func (e *explainer) load(ctx context.Context, in *injector) {
	if in.loaded != nil {
		return
	}
	in.loaded = &source.Loaded{}
	loader := source.Loader{Client: e.client, EnsureWatch: func(context.Context, *source.Resource) error { return nil }}
	var err error
	switch key := in.plain.Key; {
	case in.plain.Invalid != nil, in.plain.Sourceless, key.Kind == injection.Annotation && key.Reference().Annotation == target.InjectFromAPIServer:
	case key.Kind == injection.Annotation:
		*in.loaded, err = loader.LoadReference(ctx, key.Reference(), time.Now(), func(source.Ref) {})
	default:
		*in.loaded, err = loader.Load(ctx, in.obj, time.Now(), func(source.Ref) {})
	}
	if in.loadErr, _ = errors.AsType[*source.Error](err); in.loadErr != nil && in.loadErr.Unread {
		e.note("the sources of %s were not looked at: %v", in.plain.Key.Describe(), errors.Unwrap(in.loadErr.Err))
		in.loadErr = nil
	}
}
