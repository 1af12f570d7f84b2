package sources

import (
	"context"

	"cagraft.dev/cagraft/controllers/queue"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// SetupWithManager subscribes to all that can change a resolved bundle.
func (r *Reconciler) SetupWithManager(mgr queue.Manager) error {
	r.State.Changes.Subscribe(func(affected state.Affected) { r.queue.Add(affected.Reassigned...) })
	r.State.Edits.Subscribe(func(edit state.Change[state.Key, *kube.CachedInjection]) {
		if edit.Old.Request != edit.Current.Request {
			r.queue.Add(edit.Key)
		}
	})
	r.State.Objects.Subscribe(r.objectChanged)
	r.State.Versions.Subscribe(r.targetChanged)
	r.State.Rereads.Subscribe(func(key state.Key) { r.queue.Add(key) })
	r.State.Probed.Subscribe(r.evidenceChanged)
	r.State.Watches.Subscribe(func(state.Change[*target.Kind, state.Watch]) {
		for _, key := range r.State.Keys() {
			r.evidenceChanged(key)
		}
	})

	r.optional = map[*kube.Resource]*kube.Optional{}
	for _, resource := range kube.OptionalResources {
		r.optional[resource] = &kube.Optional{Example: resource.Metadata(), NewCache: r.NewCache, Handler: resource.OnChange(r.objectChanged)}
	}
	return r.queue.Register(mgr, queue.Controller[state.Key]{Name: "sources", Reconciler: r, Object: state.Key.Object, Initial: r.State.Keys, Workers: r.Workers})
}

func (r *Reconciler) objectChanged(ref kube.Ref) {
	r.queue.Add(r.reads.Users(ref)...)
	if ref.Resource.ClusterScoped {
		ref.Name = source.AnyName
		r.queue.Add(r.reads.Users(ref)...)
	}
}

// evidenceChanged matters only while the servers decide when a CA goes.
func (r *Reconciler) evidenceChanged(key state.Key) {
	if b := r.State.Readings.Get(key); b != nil && b.State.Waiting() {
		r.queue.Add(key)
	}
}

// targetChanged ends the watch of an optional resource whose CRD has come or gone, and tells its readers.
func (r *Reconciler) targetChanged(change state.Change[target.Ref, *target.Target]) {
	if change.Old != nil && change.Current != nil {
		return
	}
	for resource, watch := range r.optional {
		if change.Key != crdOf(resource) {
			continue
		}
		watch.Stop()
		for _, ref := range r.reads.Find(func(ref kube.Ref) bool { return ref.Resource == resource }) {
			r.objectChanged(ref)
		}
	}
}

// ensureWatch starts an optional watch when a source first needs it, so that
// cagraft runs without cert-manager.
func (r *Reconciler) ensureWatch(ctx context.Context, resource *kube.Resource) error {
	if crd, _ := r.State.Target(crdOf(resource)); crd == nil && resource.CRD != "" {
		return source.ErrNoCRD
	}
	return r.optional[resource].Ensure(ctx)
}

func crdOf(resource *kube.Resource) target.Ref {
	return target.Ref{Kind: target.CRD, Name: resource.CRD}
}
