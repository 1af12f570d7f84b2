// Package ledger migrates a stored ledger, which has the records of slots in an InjectionTable, to marks.
package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// Reconciler runs once, at start-up.
type Reconciler struct {
	State   *state.State
	Client  client.Client
	Manager *ssa.Manager

	queue queue.Queue[string]
}

// SetupWithManager subscribes to nothing.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	// A ledger has a hyphen where the name of a shard has a dot.
	installation := strings.Replace(r.State.Installation.Name, ".", "-", 1)
	return r.queue.Register(mgr, queue.Controller[string]{
		Name: "ledger", Reconciler: r, Workers: 1, Unbounded: true,
		Object:  func(name string) client.ObjectKey { return client.ObjectKey{Name: name} },
		Initial: func() []string { return []string{installation} },
	})
}

// Reconcile deletes the ledger of an installation once all that it says is in the targets.
func (r *Reconciler) Reconcile(ctx context.Context, installation string) (reconcile.Result, error) {
	ledger := &v1alpha1.InjectionTable{}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: installation + ".ledger"}, ledger); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	for _, watch := range r.State.WatchStates() {
		if !watch.Synced && watch.Problem == "" {
			return reconcile.Result{RequeueAfter: time.Second}, nil // the targets of an extra kind are still to come
		}
	}
	for annotation, servers := range ledger.Spec.Verdicts {
		if key := state.ParseKey(annotation); r.State.Get(key) != nil && r.State.Verdicts.Get(key) == nil {
			r.State.StoredVerdicts.Publish(state.StoredVerdicts{Key: key, Servers: servers})
		}
	}
	var err error
	for _, served := range ledger.Spec.Served {
		err = errors.Join(err, r.mark(ctx, served, string(ledger.Spec.Bundles[served.Bundle])))
	}
	if err == nil && installation != r.State.Installation.Name {
		err = client.IgnoreNotFound(r.Client.Delete(ctx, &v1alpha1.InjectionTable{ObjectMeta: metav1.ObjectMeta{Name: installation}}))
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	log.FromContext(ctx).Info("Turned the ledger into marks")
	return reconcile.Result{}, client.IgnoreNotFound(r.Client.Delete(ctx, ledger))
}

// mark takes the bundle of an operator, if the record has one.
func (r *Reconciler) mark(ctx context.Context, served v1alpha1.ServedSlots, kept string) error {
	kind, name, _ := strings.Cut(served.Target, "/")
	ref := target.Ref{Kind: r.State.Kinds.Named(kind), Name: name}
	t, winners := r.State.Target(ref)
	if t == nil {
		return nil
	}
	_, err := r.Manager.Settle(ctx, t, func(t *target.Target) (plan ssa.Plan) {
		for _, slot := range t.Slots {
			if slices.Contains(served.Webhooks, slot.Name) {
				plan = append(plan, r.decide(slot, winners[slot.Name], served, kept))
			}
		}
		return plan
	})
	return err
}

func (r *Reconciler) decide(slot target.Slot, winner *state.Injection, served v1alpha1.ServedSlots, kept string) ssa.Decision {
	d := ssa.Decision{Slot: slot}
	server := strings.NewReplacer("[", "", "]", "").Replace(served.Server)
	isOurs := len(slot.Claimants()) == 0 || slot.Intact()
	switch {
	case winner != nil && winner.Sourceless && !winner.Suspended && !bundle.Usable(slot.Value()) && server == slot.Server():
		d.Write, _ = bundle.Trusted(kept)
	case winner != nil && !winner.Suspended: // its own sync marks the slot
	case slot.Mark.Server == server: // it is migrated already
	case kept == "" && isOurs && slot.Value() != "":
		d.Mark = target.Mark{
			Slot: slot.Name, InjectedBy: served.Injection, Installation: r.State.Installation.Name,
			Server: server, Bundle: target.Digest(slot.Value()), State: target.Unguarded,
		}
		if served.Released {
			d.Mark.State = target.Released
		}
	}
	return d
}
