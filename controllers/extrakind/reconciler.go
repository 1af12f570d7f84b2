// Package extrakind starts and stops the watch for each kind that --extra-kind adds. The kind's CRD may be installed
// late, may be deleted, or may need a bundle before its objects can be listed.
package extrakind

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// Reconciler owns the watches, and their state.
type Reconciler struct {
	State    *state.State
	Client   client.Reader
	NewCache kube.NewCache

	queue   queue.Queue[*target.Kind]
	watches state.Map[*target.Kind, watch]
}

// watch is the watch of one kind, with the version of the CRD that was inspected for it. Optional is nil if that
// version of the CRD rules out a watch, and problem then says why.
type watch struct {
	*kube.Optional
	uid             types.UID
	resourceVersion string
	problem         string
}

// Reconcile starts or stops the watch of one kind, and publishes the state of that watch.
func (r *Reconciler) Reconcile(ctx context.Context, kind *target.Kind) (reconcile.Result, error) {
	crd, _ := r.State.Target(kind.CRD())
	if crd == nil {
		r.stop(kind)
		r.publish(ctx, kind, state.Watch{Absent: true, Problem: fmt.Sprintf(
			"its CRD %s is not installed; install it, or give --extra-kind the right plural", kind.CRD().Name)})
		return reconcile.Result{}, nil
	}
	w, err := r.follow(ctx, kind, crd)
	if err != nil {
		return reconcile.Result{}, err
	}
	if w.Optional == nil {
		r.publish(ctx, kind, state.Watch{Problem: w.problem})
		return reconcile.Result{}, nil
	}

	err = w.Ensure(ctx)
	switch {
	case apierrors.IsForbidden(err):
		r.publish(ctx, kind, state.Watch{Problem: "cagraft may not watch it; grant get, list, watch and patch on " + kind.CRD().Name})
	case err != nil:
		r.publish(ctx, kind, state.Watch{Problem: "cagraft cannot watch it: " + err.Error()})
		return reconcile.Result{}, err // retry, since the watch does not report when its error changes
	default:
		r.publish(ctx, kind, state.Watch{Synced: w.Synced()})
		// The watch reports each change, but does not report the end of its grace period.
		if !w.Synced() || w.Failing() {
			return reconcile.Result{RequeueAfter: kube.OptionalGrace / 2}, nil
		}
	}
	return reconcile.Result{}, nil
}

// follow returns the watch that goes with this version of the kind's CRD.
func (r *Reconciler) follow(ctx context.Context, kind *target.Kind, crd *target.Target) (watch, error) {
	w := r.watches.Get(kind)
	if w.resourceVersion == crd.ResourceVersion {
		return w, nil
	}
	problem, err := r.inspect(ctx, kind)
	if err != nil {
		return w, err
	}
	if problem != "" || w.uid != crd.UID {
		r.stop(kind)
		w = watch{}
	}
	if problem == "" && w.Optional == nil {
		w.Optional = &kube.Optional{
			Example: kind.New(), NewCache: r.NewCache, Handler: kube.OnChange(r.State.Watched),
			Changed: func() { r.queue.Add(kind) },
		}
	}
	w.uid, w.resourceVersion, w.problem = crd.UID, crd.ResourceVersion, problem
	r.watches.Set(kind, w)
	return w, nil
}

// stop ends the watch of a kind. It then removes the kind's targets from the store, when no late event can add them again.
func (r *Reconciler) stop(kind *target.Kind) {
	w := r.watches.Delete(kind)
	if w.Optional == nil {
		return
	}
	w.Stop()
	w.Wait()
	for _, t := range r.State.Targets() {
		if t.Kind == kind {
			r.State.Watched(t, nil)
		}
	}
}

func (r *Reconciler) publish(ctx context.Context, kind *target.Kind, current state.Watch) {
	if current == r.State.Watches.Get(kind) {
		return
	}
	if current.Problem != "" {
		log.FromContext(ctx).Info("Cannot inject this kind", "cause", current.Problem)
	}
	r.State.Watches.Set(kind, current)
}
