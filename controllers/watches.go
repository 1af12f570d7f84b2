package controllers

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// watch connects the informers to the loops, and returns how to tell that
// their first lists have been handled.
func (c *controller) watch(ctx context.Context, informers cache.Informers) ([]toolscache.InformerSynced, error) {
	handlers := map[client.Object]toolscache.ResourceEventHandler{
		&v1alpha1.CAInjection{}: onChange(c.injectionChanged),
	}
	for _, kind := range target.Kinds {
		handlers[kind.New()] = onChange(c.targetChanged)
	}
	for _, kind := range []string{source.Secret, source.ConfigMap} {
		metadata := &metav1.PartialObjectMetadata{}
		metadata.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
		handlers[metadata] = c.sourceHandler(kind)
	}

	var synced []toolscache.InformerSynced
	for example, handler := range handlers {
		informer, err := informers.GetInformer(ctx, example, cache.BlockUntilSynced(false))
		if err != nil {
			return nil, fmt.Errorf("cannot watch %T: %w", example, err)
		}
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return nil, fmt.Errorf("cannot watch %T: %w", example, err)
		}
		synced = append(synced, registration.HasSynced)
	}
	return synced, nil
}

// onChange calls changed with nil as old for a new object, and as current for
// a deleted one.
func onChange[T any](changed func(old, current *T)) toolscache.ResourceEventHandler {
	typed := func(object any) *T {
		if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		t, _ := object.(*T)
		return t
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(current any) { changed(nil, typed(current)) },
		UpdateFunc: func(old, current any) { changed(typed(old), typed(current)) },
		DeleteFunc: func(old any) { changed(typed(old), nil) },
	}
}

func (c *controller) injectionChanged(old, current *v1alpha1.CAInjection) {
	var replaced, next *injection
	switch {
	case current == nil:
		replaced, current = c.roster.remove(client.ObjectKeyFromObject(old)), old
		defer c.matches.targets.delete(client.ObjectKeyFromObject(old)) // a standby has no loop to do it
	case old == nil || versionOf(old) != versionOf(current):
		next = compile(current, c.TrustedNamespaces)
		replaced = c.roster.put(next)
	case old.Annotations[meta.ReconcileRequestAnnotation] == current.Annotations[meta.ReconcileRequestAnnotation]:
		return
	}
	defer c.bundles.add(client.ObjectKeyFromObject(current))

	// Other CAInjections may have won or lost these targets.
	for _, in := range []*injection{replaced, next} {
		if in != nil {
			c.wakeTargetsOf(in)
		}
	}
}

func (c *controller) targetChanged(old, current *target.Target) {
	if cmp.Or(old, current).Ref() == certificateCRD && (old == nil || current == nil) {
		defer c.certManagerChanged()
	}
	if current == nil {
		c.inventory.Forget(old.Ref())
		defer c.matches.bidders.delete(old.Ref()) // a standby has no loop to do it
		current = old
	} else {
		c.inventory.Observe(current)
		if old != nil && old.SameAs(current) && ssa.Claimed(old) == ssa.Claimed(current) {
			return
		}
	}
	if old != nil {
		// The target loop knows only those who select the target now.
		for _, b := range c.bids(old) {
			c.wakeStatus(b.key)
		}
	}
	c.wakeTarget(current.Ref())
}

func (c *controller) sourceHandler(kind string) toolscache.ResourceEventHandler {
	return onChange(func(old, current *metav1.PartialObjectMetadata) {
		if current == nil {
			current = old
		}
		for _, key := range c.roster.readersOf(source.Ref{Kind: kind, ObjectKey: client.ObjectKeyFromObject(current)}) {
			c.bundles.add(key)
		}
	})
}

func (c *controller) wakeTarget(ref target.Ref) {
	c.targets[ref.Kind].add(client.ObjectKey{Name: ref.Name})
}

func (c *controller) wakeTargetsOf(in *injection) {
	for _, e := range c.selectedBy(in) {
		c.wakeTarget(e.Ref())
	}
}

// wakeStatus follows any change to an injection's sources or targets.
func (c *controller) wakeStatus(key client.ObjectKey) {
	delay := statusDelay
	if since, waiting := c.pendingSince.get(key); waiting {
		// Each pass looks at all targets. At a fixed pace, a change to many
		// would cost the square of their number.
		delay = max(delay, min(time.Since(since), progressAfter)/5)
	}
	c.issuers.addAfter(key, delay)
	c.statuses.addAfter(key, delay)
}
