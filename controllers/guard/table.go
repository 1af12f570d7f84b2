package guard

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/guard"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/text"
)

// +kubebuilder:rbac:roleName=cagraft-targets,groups=cagraft.dev,resources=injectiontables,verbs=get;list;watch;create;update;delete

const (
	// minPause joins many changes into one write. A large table gets a longer one, up to maxPause.
	minPause = 50 * time.Millisecond
	maxPause = time.Second
	// startGrace is how long the first write waits for sources to be read, since the stored table has their bundles.
	startGrace = 10 * time.Second
	// maxVerdicts keeps those of the annotations within what guard.MaxTableSize leaves of etcd's limit.
	maxVerdicts = 150
)

// TableWriter owns the installation's InjectionTable, and the results of storing it.
type TableWriter struct {
	State      *state.State
	Client     client.Client
	Clock      clock.PassiveClock
	NewCache   kube.NewCache
	Controller v1alpha1.TableController

	queue queue.Queue[string]
	watch kube.Optional
	// lost is set once the stored table is seen to be gone or replaced, and version is the last that was ours.
	lost    atomic.Bool
	version atomic.Pointer[string]

	mu sync.Mutex
	// unsaved has the injections that have changed since the last sync began.
	unsaved sets.Set[state.Key]

	// The queue has one worker, which alone uses these.
	restored         bool
	saved            digest.Digest
	began, notBefore time.Time
}

// Reconcile stores the table, if it has changed.
func (r *TableWriter) Reconcile(ctx context.Context, _ string) (reconcile.Result, error) {
	now := r.Clock.Now()
	r.began = cmp.Or(r.began, now)
	if now.Before(r.notBefore) {
		return reconcile.Result{RequeueAfter: r.notBefore.Sub(now)}, nil
	}
	if err := r.restore(ctx); err != nil {
		r.publish(r.takeUnsaved(), nil, err)
		return reconcile.Result{}, err
	}
	if end := r.began.Add(startGrace); now.Before(end) && r.version.Load() == nil && r.anyUnread() {
		return queue.RequeueAt(r.Clock, end), nil
	}

	unsaved := r.takeUnsaved()
	spec, omitted := r.build()
	err := r.save(ctx, spec)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		r.changed(unsaved.UnsortedList()...) // another replica was first
		return queue.RequeueAt(r.Clock, now), nil
	}
	r.publish(unsaved, omitted, err)
	r.notBefore = r.Clock.Now().Add(min(max(4*r.Clock.Since(now), minPause), maxPause))
	return reconcile.Result{}, err
}

// restore takes in the verdicts of the last process, once. They stand in until the first probes, so that a restart changes nothing.
func (r *TableWriter) restore(ctx context.Context) error {
	if r.restored {
		return nil
	}
	stored := &v1alpha1.InjectionTable{}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: r.State.Installation.Name}, stored); client.IgnoreNotFound(err) != nil {
		return err
	}
	for annotation, servers := range stored.Spec.Verdicts {
		if key := state.ParseKey(annotation); r.State.Get(key) != nil {
			r.State.Verdicts.Set(key, servers)
		}
	}
	r.restored = true
	return nil
}

func (r *TableWriter) anyUnread() bool {
	return r.State.Installation.Guard && slices.ContainsFunc(r.State.Keys(), func(key state.Key) bool {
		in := r.State.Get(key)
		return in != nil && !in.Suspended && r.State.Readings.Get(key) == nil
	})
}

func (r *TableWriter) build() (spec v1alpha1.InjectionTableSpec, omitted sets.Set[state.Key]) {
	if r.State.Installation.Guard {
		spec, omitted = guard.TableSpec(r.State.Installation.Name, r.injections(), guard.MaxTableSize)
	}
	spec.Controller, spec.Verdicts = r.Controller, map[string][]v1alpha1.ServerStatus{}
	keys := r.State.Verdicts.Keys()
	slices.SortFunc(keys, func(a, b state.Key) int { return cmp.Compare(a.Name, b.Name) })
	room := maxVerdicts
	for _, key := range keys {
		if servers := r.State.Verdicts.Get(key); len(servers) > 0 && len(servers) <= room {
			spec.Verdicts[key.Name], room = servers, room-len(servers)
		}
	}
	return spec, omitted
}

func (r *TableWriter) injections() (all []guard.Injection) {
	for _, key := range sets.New(r.State.Keys()...).Insert(r.State.Readings.Keys()...).UnsortedList() {
		in, b := r.State.Get(key), r.State.Readings.Get(key)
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
		all = append(all, guard.Injection{Injection: in, Reading: b})
	}
	return all
}

func (r *TableWriter) takeUnsaved() sets.Set[state.Key] {
	r.mu.Lock()
	defer r.mu.Unlock()
	unsaved := r.unsaved
	r.unsaved = sets.New[state.Key]()
	return unsaved
}

// publish gives each injection its result. unsaved are those for which the sync was.
func (r *TableWriter) publish(unsaved, omitted sets.Set[state.Key], err error) {
	var problem string
	switch {
	case apierrors.IsNotFound(err):
		problem = "the CRD " + guard.TableCRD.Name + " is not installed; apply config/crd"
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
