// Package table keeps the installation's InjectionTable: for the guard, which bundle
// a new slot gets, and for the next process, which slots are cagraft's.
package table

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/table"
	"cagraft.dev/cagraft/internal/text"
)

// +kubebuilder:rbac:roleName=cagraft-targets,groups=cagraft.dev,resources=injectiontables,verbs=get;list;watch;create;update

const (
	// minPause joins many changes into one write. A large table gets a longer one, up to maxPause.
	minPause = 50 * time.Millisecond
	maxPause = time.Second
	// startGrace is how long the first write waits for sources to be read, since the stored table has their bundles.
	startGrace = 10 * time.Second
)

// Reconciler owns the table, and the results of storing it.
type Reconciler struct {
	State        *state.State
	Client       client.Client
	Clock        clock.PassiveClock
	NewCache     kube.NewCache
	Installation string
	Controller   v1alpha1.TableController
	Guard        bool

	queue queue.Queue[string]
	watch kube.Optional
	// objects are the two that the table is stored in, by name.
	objects map[string]*object

	mu sync.Mutex
	// unsaved has the injections that have changed since the last sync began.
	unsaved sets.Set[state.Key]

	// The queue has one worker, which alone uses these.
	restored, stored bool
	began, notBefore time.Time
}

// Reconcile stores the table, if it has changed.
func (r *Reconciler) Reconcile(ctx context.Context, _ string) (reconcile.Result, error) {
	now := r.Clock.Now()
	r.began = cmp.Or(r.began, now)
	if now.Before(r.notBefore) {
		return reconcile.Result{RequeueAfter: r.notBefore.Sub(now)}, nil
	}
	if err := r.restore(ctx); err != nil {
		r.publish(r.takeUnsaved(), nil, err)
		return reconcile.Result{}, err
	}
	if end := r.began.Add(startGrace); now.Before(end) && !r.stored && r.anyUnread() {
		return queue.RequeueAt(r.Clock, end), nil
	}

	unsaved := r.takeUnsaved()
	spec, omitted := table.Build(r.input(), table.MaxSize)
	err := r.save(ctx, spec)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		r.changed(unsaved.UnsortedList()...) // another replica was first
		return queue.RequeueAt(r.Clock, now), nil
	}
	r.publish(unsaved, omitted, err)
	r.notBefore = r.Clock.Now().Add(min(max(4*r.Clock.Since(now), minPause), maxPause))
	return reconcile.Result{}, err
}

// restore takes in the records of the last process, once.
func (r *Reconciler) restore(ctx context.Context) error {
	if r.restored {
		return nil
	}
	stored := &v1alpha1.InjectionTable{}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: r.Installation + v1alpha1.LedgerSuffix}, stored); client.IgnoreNotFound(err) != nil {
		return err
	}
	for ref, records := range table.Records(stored.Spec, r.State.Kinds) {
		r.State.Ledger.Restore(ref, records)
	}
	// These stand in until the first probes, so that a restart changes nothing.
	for annotation, servers := range stored.Spec.Verdicts {
		if key := state.ParseKey(annotation); r.State.Get(key) != nil {
			r.State.Verdicts.Set(key, servers)
		}
	}
	r.restored = true
	return nil
}

func (r *Reconciler) anyUnread() bool {
	return r.Guard && slices.ContainsFunc(r.State.Keys(), func(key state.Key) bool {
		in := r.State.Get(key)
		return in != nil && !in.Suspended && r.State.Bundles.Get(key) == nil
	})
}

func (r *Reconciler) input() table.Input {
	input := table.Input{
		Installation: r.Installation, Controller: r.Controller, Guard: r.Guard,
		Records: r.State.Ledger.All(), Verdicts: map[state.Key][]v1alpha1.ServerStatus{},
	}
	for _, key := range r.State.Verdicts.Keys() {
		if servers := r.State.Verdicts.Get(key); len(servers) > 0 {
			input.Verdicts[key] = servers
		}
	}
	for _, key := range sets.New(r.State.Keys()...).Insert(r.State.Bundles.Keys()...).UnsortedList() {
		in, b := r.State.Get(key), r.State.Bundles.Get(key)
		// The bundle of an annotation outlasts its last target, which may be created again.
		if in == nil && key.Kind == state.Annotation {
			in = state.FromAnnotation(key.Reference())
		}
		if in == nil {
			continue
		}
		if b != nil && b.Version.UID != in.Version.UID {
			b = nil
		}
		input.Injections = append(input.Injections, table.Injection{Injection: in, Bundle: b})
	}
	return input
}

func (r *Reconciler) takeUnsaved() sets.Set[state.Key] {
	r.mu.Lock()
	defer r.mu.Unlock()
	unsaved := r.unsaved
	r.unsaved = sets.New[state.Key]()
	return unsaved
}

// publish gives each injection its result. unsaved are those for which the sync was.
func (r *Reconciler) publish(unsaved, omitted sets.Set[state.Key], err error) {
	var problem string
	switch {
	case apierrors.IsNotFound(err):
		problem = "the CRD " + crd.Name + " is not installed; apply config/crd"
	case err != nil:
		problem = text.Line(err.Error(), 300)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := range unsaved.Insert(r.State.Keys()...) {
		result := state.Saved{Pending: r.unsaved.Has(key), Omitted: omitted.Has(key), Problem: problem}
		if r.State.Get(key) == nil {
			r.State.Saved.Delete(key)
		} else if result != r.State.Saved.Get(key) {
			r.State.Saved.Set(key, result)
		}
	}
}
