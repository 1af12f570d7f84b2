// Package extrakind keeps up the watch of each kind that --extra-kind adds. Its
// CRD may come late, go away, or need a bundle before it can be listed.
package extrakind

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/results"
	"cagraft.dev/cagraft/internal/informer"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// whileLoading and whileRunning are how often a watch is looked at, which takes no request.
	whileLoading = 50 * time.Millisecond
	whileRunning = 2 * time.Second
)

// Reconciler owns the watches, and their state.
type Reconciler struct {
	Client     client.Reader
	NewCache   func(cache.Options) (cache.Cache, error)
	Injections injection.Reader
	// Handler takes what the watches see.
	Handler toolscache.ResourceEventHandler

	// Gone is told each target of a kind that is no longer watched.
	Gone func(target.Ref)
	// Changed is told when the state of any kind has changed.
	Changed func()

	states  results.Store[*target.Kind, results.Watch]
	watches results.Store[*target.Kind, watch]
}

// watch is nil if the CRD, at that version, does not allow one.
type watch struct {
	*informer.Optional

	uid             types.UID
	resourceVersion string
	problem         string
}

// Watches returns what the reconciler publishes.
func (r *Reconciler) Watches() results.Watches { return &r.states }

// Reconcile starts, ends or looks at the watch of one kind.
func (r *Reconciler) Reconcile(ctx context.Context, kind *target.Kind) (reconcile.Result, error) {
	crd, _ := r.Injections.Target(kind.CRD())
	if crd == nil {
		r.stop(kind)
		r.publish(ctx, kind, results.Watch{Absent: true, Problem: fmt.Sprintf(
			"its CRD %s is not installed; install it, or give --extra-kind the right plural", kind.CRD().Name)})
		return reconcile.Result{}, nil
	}
	w := r.watches.Get(kind)
	if w.resourceVersion != crd.ResourceVersion {
		problem, err := r.inspect(ctx, kind)
		if err != nil {
			return reconcile.Result{}, err
		}
		if problem != "" || w.uid != crd.UID {
			r.stop(kind)
			w = watch{}
		}
		if problem == "" && w.Optional == nil {
			w.Optional = &informer.Optional{Kind: kind.GVK(), Whole: true, NewCache: r.NewCache}
		}
		w.uid, w.resourceVersion, w.problem = crd.UID, crd.ResourceVersion, problem
		r.watches.Set(kind, w)
	}
	if w.Optional == nil {
		r.publish(ctx, kind, results.Watch{Problem: w.problem})
		return reconcile.Result{RequeueAfter: whileRunning}, nil
	}

	switch err := w.Ensure(ctx, r.Handler); {
	case apierrors.IsForbidden(err):
		r.publish(ctx, kind, results.Watch{Problem: "cagraft may not watch it; grant get, list, watch and patch on " + kind.CRD().Name})
	case err != nil:
		r.publish(ctx, kind, results.Watch{Problem: "it cannot be watched: " + err.Error()})
	case !w.Synced():
		r.publish(ctx, kind, results.Watch{})
		return reconcile.Result{RequeueAfter: whileLoading}, nil
	default:
		r.publish(ctx, kind, results.Watch{Synced: true})
	}
	return reconcile.Result{RequeueAfter: whileRunning}, nil
}

// inspect returns why the CRD rules out a watch, if it does.
func (r *Reconciler) inspect(ctx context.Context, kind *target.Kind) (problem string, err error) {
	u, crd := target.CRD.New(), apiextensionsv1.CustomResourceDefinition{}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: kind.CRD().Name}, u); err != nil {
		return "", err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &crd); err != nil {
		return "", err
	}
	served := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Served && v.Name == kind.Resource.Version
	})
	path := slices.Concat(kind.Config, []string{target.BundleField})
	switch {
	case crd.Spec.Names.Kind != kind.Name:
		return "its CRD is for the kind " + crd.Spec.Names.Kind + "; correct --extra-kind", nil
	case crd.Spec.Scope != apiextensionsv1.ClusterScoped:
		return "it is namespaced, and only a cluster-scoped kind can be a target; drop its --extra-kind", nil
	case served < 0:
		return "its CRD does not serve " + kind.Resource.Version + "; correct --extra-kind", nil
	case !allows(crd.Spec.Versions[served].Schema, path):
		return "its schema has no " + strings.Join(path, ".") + "; correct --extra-kind", nil
	}
	return "", nil
}

// allows reports whether an object can have a field at that path.
func allows(validation *apiextensionsv1.CustomResourceValidation, path []string) bool {
	if validation == nil || validation.OpenAPIV3Schema == nil {
		return true
	}
	schema := *validation.OpenAPIV3Schema
	for _, name := range path {
		property, found := schema.Properties[name]
		if !found {
			return schema.AdditionalProperties != nil || ptr.Deref(schema.XPreserveUnknownFields, false)
		}
		schema = property
	}
	return true
}

func (r *Reconciler) stop(kind *target.Kind) {
	if w := r.watches.Get(kind); w.Optional != nil {
		w.Stop()
		for _, t := range r.Injections.Targets() {
			if t.Kind == kind {
				r.Gone(t.Ref())
			}
		}
	}
	r.watches.Delete(kind)
}

func (r *Reconciler) publish(ctx context.Context, kind *target.Kind, state results.Watch) {
	if state == r.states.Get(kind) {
		return
	}
	if r.states.Set(kind, state); state.Problem != "" {
		log.FromContext(ctx).Info("Cannot inject this kind", "cause", state.Problem)
	}
	r.Changed()
}
