// Package fluxsync asks a failing Kustomization or HelmRelease to reconcile once the claim or the stored version that
// blocked it is gone. Otherwise it would wait for its next retry, and it may have no retry left.
package fluxsync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

const (
	// settle is a short wait in which the deployer's other targets can be freed, and a running injector can take its claim back.
	settle = 2 * time.Second
	// patience limits the wait for a deploy that is still running, and that the claim may already have blocked.
	patience = 10 * time.Minute
)

// Reconciler knows which targets of each deployer have been freed.
type Reconciler struct {
	State   *state.State
	Client  client.Client
	Manager *ssa.Manager
	Claims  *guard.Claims
	Clock   clock.PassiveClock

	queue queue.Queue[ownership.Origin]
	mu    sync.Mutex
	freed map[ownership.Origin]freed
}

// freed are the targets of one deployer that no longer block it, and when the last was freed.
type freed struct {
	targets sets.Set[target.Ref]
	at      time.Time
}

// note records that a target no longer blocks a deployer.
func (r *Reconciler) note(origin ownership.Origin, ref target.Ref) {
	if flux.Kinds[origin.Kind] == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.freed == nil {
		r.freed = map[ownership.Origin]freed{}
	}
	r.freed[origin] = freed{sets.New(ref).Union(r.freed[origin].targets), r.Clock.Now()}
	r.queue.Add(origin)
}

func (r *Reconciler) get(origin ownership.Origin) freed {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.freed[origin]
}

// forget drops the targets that were handled, unless another target has been freed in the meantime.
func (r *Reconciler) forget(origin ownership.Origin, handled freed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.freed[origin].at.Equal(handled.at) {
		delete(r.freed, origin)
	}
}

// Reconcile asks one deployer to reconcile. It tries again after an error that
// may pass, since a stalled HelmRelease never would by itself.
func (r *Reconciler) Reconcile(ctx context.Context, origin ownership.Origin) (reconcile.Result, error) {
	freed := r.get(origin)
	if freed.at.IsZero() {
		return reconcile.Result{}, nil
	}
	waited := r.Clock.Since(freed.at)
	if waited < settle {
		return reconcile.Result{RequeueAfter: settle - waited}, nil
	}

	deployer, err := flux.Get(ctx, r.Client, origin)
	if err == nil && deployer.Progressing() && waited < patience {
		return reconcile.Result{RequeueAfter: max(waited/4, settle)}, nil
	}
	if err == nil {
		err = r.wake(ctx, deployer, freed.targets)
	}
	switch {
	case errors.Is(err, errUnprotected):
		log.FromContext(ctx).Info("Not asking the failing "+origin.Kind+" to reconcile", "cause", err.Error())
		return reconcile.Result{RequeueAfter: flux.RiskInterval}, nil
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		log.FromContext(ctx).Info("Cannot ask the "+origin.Kind+" to reconcile", "cause", err.Error(), "command", flux.WakeCommand(origin))
	case errors.Is(ctx.Err(), context.Canceled): // the process is ending
	case client.IgnoreNotFound(err) != nil:
		return reconcile.Result{}, err
	}
	r.forget(origin, freed)
	return reconcile.Result{}, nil
}

var errUnprotected = errors.New("its commit may drop a conversion that stored objects need")

// wake asks a deployer to reconcile, but only once for each failed attempt. Otherwise a chart whose hook creates the
// claim would be retried for ever.
func (r *Reconciler) wake(ctx context.Context, deployer flux.Deployer, freed sets.Set[target.Ref]) error {
	rejections := deployer.Rejections(r.State.Kinds)
	for _, ref := range slices.SortedFunc(maps.Keys(freed), target.Ref.Compare) {
		if crd, _ := r.State.Target(ref); crd != nil && deployer.RemovedVersion(crd) != "" {
			rejections = append(rejections, target.Rejection{Ref: ref, Version: "removed " + deployer.RemovedVersion(crd)})
		}
	}
	if !slices.ContainsFunc(rejections, func(rejection target.Rejection) bool { return freed.Has(rejection.Ref) }) {
		return nil
	}
	if crd := conversion.FirstUnprotected(ctx, r.Manager, r.State.Targets(), deployer.Origin); crd != nil {
		return fmt.Errorf("%w: %s", errUnprotected, crd.Name)
	}
	for _, rejection := range rejections {
		if r.awaitsEviction(ctx, rejection.Ref) || r.awaitsMigration(rejection) {
			return nil // the eviction or migration enqueues this deployer again
		}
	}
	asked, err := deployer.Wake(ctx, r.Client, deployer.Attempt(rejections))
	if asked {
		log.FromContext(ctx).Info("Asked the failing " + deployer.Kind + " to reconcile")
	}
	return err
}

// awaitsEviction reports whether a target still has a blocking claim that cagraft is going to remove.
func (r *Reconciler) awaitsEviction(ctx context.Context, ref target.Ref) bool {
	t, winners := r.State.Target(ref)
	if t == nil {
		return false
	}
	return anyEvictionMatters(t, winners, func(slot target.Slot) bool {
		harmless, _ := r.Claims.Harmless(ctx, t, slot) // in doubt it blocks
		return harmless
	})
}

func anyEvictionMatters(t *target.Target, winners state.Winners, harmless func(target.Slot) bool) bool {
	return slices.ContainsFunc(t.Slots, func(slot target.Slot) bool {
		in := winners[slot.Name]
		willEvict := in != nil && !in.Suspended && ssa.PolicyFor(in.Ownership).Decide(slot, bundle.Bundle{}).Unblocks()
		return willEvict && !harmless(slot)
	})
}

func (r *Reconciler) awaitsMigration(rejection target.Rejection) bool {
	crd, _ := r.State.Target(rejection.Ref)
	return crd != nil && slices.Contains(crd.Versions.Old, rejection.Version)
}
