package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/jitter"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/source"
)

// reconcileBundle reads a CAInjection's sources and hands the result to the
// other loops. It writes nothing.
func (c *controller) reconcileBundle(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	key := req.NamespacedName
	in := c.roster.get(key)
	if in == nil || in.suspended {
		c.roster.keepReads(key, nil)
		c.statuses.add(key)
		return reconcile.Result{}, nil
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	readAt := time.Now()
	obj, err := c.fetch(ctx, in)
	if obj == nil {
		return reconcile.Result{}, err
	}

	res := c.resolve(ctx, in, obj)
	res.readAt, res.since = readAt, readAt
	last := in.resolved()
	if last != nil && last.revision == res.revision {
		res.since = last.since
	}
	c.roster.publish(key, res)

	for _, e := range c.selectedBy(in) {
		// A target whose bundles changed since the last reading waits for this one.
		if last == nil || last.revision != res.revision || e.ValuesSeen.After(last.readAt) {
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
	obj := &v1alpha1.CAInjection{}
	if err := c.Client.Get(ctx, in.key, obj); err != nil || versionOf(obj) != in.version {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

func (c *controller) resolve(ctx context.Context, in *injection, obj *v1alpha1.CAInjection) *resolution {
	res := &resolution{
		version:    in.version,
		goodBundle: lastGood(in.last, obj.Status.Bundle),
		request:    obj.Annotations[meta.ReconcileRequestAnnotation],
		stored:     digestOf(obj.Status.Bundle),
	}
	loaded, err := c.load(ctx, in, obj)
	if !errors.As(err, &res.err) {
		res.warnings = loaded.Warnings
		if loaded.Bundle.PEM() != res.bundle.PEM() {
			res.goodBundle = goodBundle{loaded.Bundle, c.Clock.Now()}
		}
	}
	res.revision = fmt.Sprint(res.version, res.request, loaded.Versions, res.bundle.Digest(), res.err != nil && res.err.Unread)
	return res
}

func (c *controller) load(ctx context.Context, in *injection, obj *v1alpha1.CAInjection) (source.Loaded, error) {
	var reads []source.Ref
	defer func() { c.roster.keepReads(in.key, reads) }()

	if in.invalid != nil {
		return source.Loaded{}, &source.Error{Reason: v1alpha1.InvalidSpecReason, Err: in.invalid, Permanent: true}
	}
	return source.Loader{Client: c.Client}.Load(ctx, obj.Namespace, obj.Spec.Sources, c.Clock.Now(), func(ref source.Ref) {
		if !slices.Contains(reads, ref) {
			reads = append(reads, ref)
			c.roster.addRead(in.key, ref)
		}
	})
}

// nextReading is after the interval, or just after a certificate expires.
func (c *controller) nextReading(obj *v1alpha1.CAInjection, res *resolution) time.Duration {
	after := jitter.JitteredIntervalDuration(max(obj.Spec.Interval.Duration, v1alpha1.MinInterval))
	if res.err == nil {
		after = min(after, max(res.bundle.NearestExpiry().Sub(c.Clock.Now()), time.Second))
	}
	return after
}
