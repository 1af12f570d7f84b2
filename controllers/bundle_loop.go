package controllers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/jitter"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/inventory"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

// reconcileBundle reads a CAInjection's sources and hands the result to the
// other loops. It writes nothing.
func (c *controller) reconcileBundle(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	key := req.NamespacedName
	in := c.dropIfUnused(c.roster.get(key))
	if in == nil || in.suspended {
		c.roster.keepReads(key, nil)
		c.wakeStatus(key)
		return reconcile.Result{}, nil
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	readAt := time.Now()
	obj, err := c.fetch(ctx, in)
	if obj == nil {
		return reconcile.Result{}, err
	}

	res, last := c.resolve(ctx, in, obj), in.resolved()
	res.readAt, res.since = readAt, readAt
	changed := last == nil || last.revision != res.revision
	if !changed {
		res.since = last.since
	}
	c.roster.publish(key, res)

	for _, e := range c.selectedBy(in) {
		if changed || last.predates(e) {
			c.wakeTarget(e.Ref())
		}
	}
	c.wakeStatus(key)

	if res.err != nil && res.err.Unread {
		return reconcile.Result{}, res.err
	}
	return reconcile.Result{RequeueAfter: c.nextReading(obj, res)}, nil
}

// fetch reads the CAInjection from the API server. It returns nil if that is
// not the version in the roster: the watch will then bring the right one.
func (c *controller) fetch(ctx context.Context, in *injection) (*v1alpha1.CAInjection, error) {
	if in.annotation() {
		return &v1alpha1.CAInjection{Spec: v1alpha1.DefaultSpec()}, nil
	}
	obj := &v1alpha1.CAInjection{}
	if err := c.Client.Get(ctx, in.key, obj); err != nil || versionOf(obj) != in.version {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

func (c *controller) resolve(ctx context.Context, in *injection, obj *v1alpha1.CAInjection) *resolution {
	res := &resolution{version: in.version, request: obj.Annotations[meta.ReconcileRequestAnnotation], stored: obj.Status.Bundle}
	loaded, err := c.load(ctx, in, obj)
	res.err, _ = errors.AsType[*source.Error](err)

	selected := sync.OnceValue(func() []inventory.Entry {
		entries := c.selectedBy(in)
		slices.SortFunc(entries, func(a, b inventory.Entry) int { return cmp.Compare(a.Ref().String(), b.Ref().String()) })
		return entries
	})
	selection, _ := json.Marshal(obj.Spec.Targets) // plain data cannot fail
	if in.annotation() {
		res.annotated = sets.New[target.Ref]()
		for _, e := range selected() {
			res.annotated.Insert(e.Ref())
			selection = fmt.Appendln(selection, e.Ref())
		}
	}

	var remembered rotation.State
	if in.last != nil {
		remembered = in.last.state
	}
	res.state = rotation.Newer(remembered, rotation.Load(obj.Status.Bundle)).Next(rotation.Input{
		Current:   loaded.Bundle,
		Issued:    loaded.Issued,
		Overlap:   obj.Spec.Rotation.GetOverlap(),
		Selection: fmt.Sprintf("%.8x", sha256.Sum256(selection)),
		Slots:     func() []rotation.Slot { return slotsOf(in, selected()) },
		Now:       c.Clock.Now(),
	})
	res.warnings = append(loaded.Warnings, res.state.Warnings()...) //nolint:gocritic // loaded is not used again
	res.revision = fmt.Sprint(res.version, res.request, loaded.Versions, res.state.Identity(), res.err != nil && res.err.Unread)
	return res
}

func slotsOf(in *injection, entries []inventory.Entry) []rotation.Slot {
	var slots []rotation.Slot
	for _, e := range entries {
		for _, slot := range in.selector.Select(e.Target).Slots {
			slots = append(slots, rotation.Slot{Target: e.Name, Slot: slot})
		}
	}
	return slots
}

func (c *controller) load(ctx context.Context, in *injection, obj *v1alpha1.CAInjection) (source.Loaded, error) {
	var reads []source.Ref
	defer func() { c.roster.keepReads(in.key, reads) }()
	watch := func(ref source.Ref) {
		if !slices.Contains(reads, ref) {
			reads = append(reads, ref)
			c.roster.addRead(in.key, ref)
		}
	}

	loader := source.Loader{Client: c.Client, APIServerCA: c.APIServerCA, Certificates: func() error { return c.watchCertificates(ctx) }}
	switch {
	case in.invalid != nil:
		return source.Loaded{}, &source.Error{Reason: v1alpha1.InvalidSpecReason, Err: in.invalid, Permanent: true}
	case in.annotation():
		return loader.LoadReference(ctx, in.reference, c.Clock.Now(), watch)
	}
	return loader.Load(ctx, obj, c.Clock.Now(), watch)
}

// nextReading is after the interval, or when a certificate is to leave the bundle.
func (c *controller) nextReading(obj *v1alpha1.CAInjection, res *resolution) time.Duration {
	after := jitter.JitteredIntervalDuration(max(obj.Spec.Interval.Duration, v1alpha1.MinInterval))
	// From the reading on, since a deadline may have passed during it.
	if deadline := res.state.Deadline(c.Clock.Now().Add(-time.Since(res.readAt))); !deadline.IsZero() {
		after = min(after, max(deadline.Sub(c.Clock.Now()), minRequeue))
	}
	return after
}
