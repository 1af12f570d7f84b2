package guard

import (
	"cmp"
	"context"
	"slices"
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
)

// +kubebuilder:rbac:roleName=cagraft-targets,groups=cagraft.dev,resources=injectiontables,verbs=get;list;watch;create;update;delete

const (
	// minPause joins many changes into one write. A large table gets a longer one, up to maxPause.
	minPause = 50 * time.Millisecond
	maxPause = time.Second
	// entrySize is about what the name and the rules of one injection take.
	entrySize = 200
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

	results results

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
		r.results.finish(r.results.begin(), nil, err)
		return reconcile.Result{}, err
	}
	if end := r.began.Add(startGrace); now.Before(end) && r.version.Load() == nil && r.anyUnread() {
		return queue.RequeueAt(r.Clock, end), nil
	}

	unsaved := r.results.begin()
	spec, omitted := r.build()
	err := r.save(ctx, spec)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		r.changed(unsaved.UnsortedList()...) // another replica was first
		return queue.RequeueAt(r.Clock, now), nil
	}
	r.results.finish(unsaved, omitted, err)
	r.notBefore = r.Clock.Now().Add(pauseAfter(spec))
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
			r.State.StoredVerdicts.Publish(state.StoredVerdicts{Key: key, Servers: servers})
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

// pauseAfter is how long to gather changes after a write, which costs more the larger the table is.
func pauseAfter(spec v1alpha1.InjectionTableSpec) time.Duration {
	size := len(spec.Injections) * entrySize
	for _, bundle := range spec.Bundles {
		size += len(bundle)
	}
	return min(minPause+4*maxPause*time.Duration(size)/guard.MaxTableSize, maxPause)
}
