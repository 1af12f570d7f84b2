package controllers

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"

	"cagraft.dev/cagraft/controllers/bundle"
	"cagraft.dev/cagraft/controllers/fluxsync"
	"cagraft.dev/cagraft/controllers/guard"
	"cagraft.dev/cagraft/controllers/issuer"
	"cagraft.dev/cagraft/controllers/probe"
	"cagraft.dev/cagraft/controllers/results"
	"cagraft.dev/cagraft/controllers/status"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/informer"
	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

// router is the one table of what enqueues what: a method for each thing that can
// happen. It is also the only writer of the store.
type router struct {
	trustedNamespaces []string
	store             *injection.Store
	optional          optionalWatches

	bundle   *bundle.Reconciler
	issuer   *issuer.Reconciler
	status   *status.Reconciler
	guard    *guard.Reconciler
	probe    *probe.Reconciler
	fluxsync *fluxsync.Reconciler

	bundles, statuses, issuers, annotations queueSource[injection.Key]
	deployers                               queueSource[target.Origin]
	guards, extraKinds                      queueSource[*target.Kind]
	probes                                  queueSource[target.Address]
	lockouts                                queueSource[string]
	// One queue for each kind: admission webhooks can stall the writes to CRDs,
	// but never those to the webhook configuration that would cure them.
	targets map[*target.Kind]*queueSource[target.Ref]
}

// What the watches see. An object that is new has no old, and one that is gone no current.

func (r *router) caInjectionChanged(old, current *informer.CAInjection) {
	key := injection.KeyOf(cmp.Or(current, old))
	switch {
	case current == nil:
		r.injectionChanged(key, nil)
		return
	case old == nil || injection.VersionOf(old) != injection.VersionOf(current):
		r.injectionChanged(key, injection.Compile(&current.CAInjection, r.trustedNamespaces))
		return
	case old.Request != current.Request:
		r.bundles.enqueue(key)
	}
	if delay, unexpected := r.status.Unexpected(old, current); unexpected {
		r.statuses.enqueueAfter(key, delay)
	}
}

// targetChanged compares with the target cache, where our own writes may be
// ahead of the informer.
func (r *router) targetChanged(old, current *target.Target) {
	ref := cmp.Or(current, old).Ref()
	affected := r.store.SetTarget(ref, current)
	cameOrWent := old == nil || current == nil
	if !cameOrWent && old.SameAs(current) && old.Claimed() == current.Claimed() {
		return
	}
	r.enqueueAffected(affected)

	if current != nil && current.InjectorAnnotation() != "" && (old == nil || !old.SameShapeAs(current)) {
		r.annotations.enqueue(injection.AnnotationKey(current.Reference()))
	}
	if current != nil && current.Marks != "" && (old == nil || old.Marks != current.Marks) && !r.guard.Guards().Get(ref.Kind).Probed {
		r.guards.enqueue(ref.Kind)
	}
	for _, kind := range target.ExtraKinds() {
		if kind.CRD() == ref {
			r.extraKinds.enqueue(kind)
		}
	}
	if resource := r.optional.definedBy(ref); resource != nil && cameOrWent {
		r.optional[resource].Stop()
		r.sourceChanged(source.Ref{Resource: resource})
	}
}

func (r *router) sourceChanged(ref source.Ref) {
	r.bundles.enqueue(r.bundle.Readers(ref)...)
	r.issuers.enqueue(r.issuer.Writers(ref)...)
}

func (r *router) serviceChanged(service types.NamespacedName) {
	r.probes.enqueue(r.probe.At(service)...)
}

func (r *router) leaseRefused(webhook string) { r.lockouts.enqueue(webhook) }

// injectionChanged is for a CAInjection or an annotation. It is nil if it is gone.
func (r *router) injectionChanged(key injection.Key, in *injection.Injection) {
	r.enqueueAffected(r.store.SetInjection(key, in))
	r.bundles.enqueue(key)
	r.issuers.enqueueAfter(key, r.status.Delay(key))
}

// What the reconcilers publish.

func (r *router) bundleResolved(key injection.Key, outdated []target.Ref) {
	r.enqueueAffected(injection.Affected{Injections: []injection.Key{key}, Targets: outdated})
	var current *results.Bundle
	if in := r.store.Get(key); in != nil && !in.Suspended {
		current = r.bundle.Bundles().Get(key)
	}
	r.probes.enqueue(r.probe.Follow(key, current)...)
}

// probed goes against the flow if the servers decide when a CA goes.
func (r *router) probed(key injection.Key) {
	if b := r.bundle.Bundles().Get(key); b != nil && b.State.Waiting() {
		r.bundles.enqueue(key)
	}
	r.statuses.enqueueAfter(key, r.status.Delay(key))
}

// outcomeChanged follows any change to an injection's bundle or targets.
func (r *router) outcomeChanged(key injection.Key) {
	delay := r.status.Delay(key)
	r.statuses.enqueueAfter(key, delay)
	if in := r.store.Get(key); in != nil && in.Issues() {
		r.issuers.enqueueAfter(key, delay)
	}
}

func (r *router) certificateChanged(key injection.Key) {
	r.statuses.enqueueAfter(key, r.status.Delay(key))
}

// watchChanged is for an extra kind, whose targets a rotation may have been waiting for.
func (r *router) watchChanged() {
	for _, key := range r.store.Keys() {
		r.probed(key)
		r.outcomeChanged(key)
	}
}

func (r *router) guardChanged() {
	for _, key := range r.store.Keys() {
		r.statuses.enqueueAfter(key, r.status.Delay(key))
	}
}

func (r *router) summaryChanged(key injection.Key) { r.annotations.enqueue(key) }

// claimRemoved may be what has kept the target's deployer failing.
func (r *router) claimRemoved(t *target.Target) {
	if origin := t.Origin(); flux.Kinds[origin.Kind] != nil {
		r.fluxsync.Freed(t)
		r.deployers.enqueue(origin)
	}
}

// reread goes against the flow: a target or a status has shown that another
// replica may know newer sources.
func (r *router) reread(key injection.Key) { r.bundles.enqueue(key) }

// reprobe goes against the flow: an injection waits for a server to change.
func (r *router) reprobe(key injection.Key, address target.Address) {
	r.probes.enqueueAfter(address, r.probe.Doubt(key, address))
}

func (r *router) enqueueAffected(affected injection.Affected) {
	r.bundles.enqueue(affected.Reassigned...)
	for _, ref := range affected.Targets {
		r.targets[ref.Kind].enqueue(ref)
	}
	for _, key := range affected.Injections {
		r.outcomeChanged(key)
	}
}
