// Package source turns the sources of a CAInjection into a bundle.
package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/text"
	"cagraft.dev/cagraft/internal/verify"
)

// Loader reads sources from the API server.
type Loader struct {
	// Client must not be a cache: no Secret is to stay in memory.
	Client client.Reader
	// EnsureWatch says why an optional resource cannot be watched, if so.
	EnsureWatch func(context.Context, *kube.Resource) error
	// APIServerCA returns the CA that the API server is trusted by.
	APIServerCA func() ([]byte, error)
}

// Loaded is the outcome of reading all sources of a CAInjection.
type Loaded struct {
	Bundle   bundle.Bundle
	Warnings []string
	// Issued are the CAs of the selfSigned source. They come beside an error
	// too, since a renewal must not wait for another source.
	Issued bundle.Bundle
	// Serving has the tls.crt beside each CA that has one.
	Serving []verify.Chain
	// Versions changes whenever an object that was read does.
	Versions []string
}

// Load reads and merges valid sources. It calls watch before it reads an object,
// so that the caller misses no later change of it. Any error is an *Error.
func (l Loader) Load(ctx context.Context, obj *v1alpha1.CAInjection, now time.Time, watch func(kube.Ref)) (Loaded, error) {
	r := reading{Loader: l, namespace: obj.Namespace, owner: obj.Name, watch: watch, now: now}
	var inputs []bundle.Input
	read := func(index int) error {
		e := entry{obj.Spec.Sources[index], index}
		input, err := kindsOf(e.Source)[0].load(&r, ctx, e)
		inputs = append(inputs, input)
		// After each, so that no more than one source past the limit is in memory.
		return cmp.Or(err, r.invalid(bundle.CheckSize(inputs)))
	}

	var issued bundle.Bundle
	var err error
	selfSigned := slices.IndexFunc(obj.Spec.Sources, func(s v1alpha1.Source) bool { return s.SelfSigned != nil })
	if selfSigned >= 0 {
		err = read(selfSigned)
		issued, _ = bundle.Trusted(string(inputs[0].Data))
	}
	err = cmp.Or(checkInline(obj.Spec.Sources), err)
	for i := range obj.Spec.Sources {
		if err == nil && i != selfSigned {
			err = read(i)
		}
	}
	var loaded Loaded
	if err == nil {
		loaded, err = r.merge(inputs)
	}
	loaded.Issued = issued
	return loaded, err
}

// reading is the state of one Load.
type reading struct {
	Loader

	namespace, owner string
	watch            func(kube.Ref)
	now              time.Time
	versions         []string
	serving          []verify.Chain
}

func (r *reading) merge(inputs []bundle.Input) (Loaded, error) {
	merged, warnings, err := bundle.Merge(inputs, r.now)
	if err != nil {
		return Loaded{}, r.invalid(err)
	}
	return Loaded{Bundle: merged, Warnings: warnings, Serving: r.serving, Versions: r.versions}, nil
}

// invalid is for what is wrong with the bytes that were read so far, if anything.
func (r *reading) invalid(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Reason: v1alpha1.InvalidBundleReason, Err: err, Permanent: len(r.versions) == 0}
}

func (r *reading) secret(ctx context.Context, e entry) (bundle.Input, error) {
	var secret corev1.Secret
	ref, err := r.get(ctx, kube.Secret, e.Secret.Name, &secret)
	if err != nil {
		return bundle.Input{}, err
	}
	return r.pick(ref, secret.Data, e.Secret.Key)
}

func (r *reading) configMap(ctx context.Context, e entry) (bundle.Input, error) {
	var configMap corev1.ConfigMap
	ref, err := r.get(ctx, kube.ConfigMap, e.ConfigMap.Name, &configMap)
	if err != nil {
		return bundle.Input{}, err
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return r.pick(ref, data, e.ConfigMap.Key)
}

func (r *reading) inline(_ context.Context, e entry) (bundle.Input, error) {
	return bundle.Input{Name: inlineName(e.index), Data: []byte(e.Inline)}, nil
}

func (r *reading) get(ctx context.Context, resource *kube.Resource, name string, into client.Object) (kube.Ref, error) {
	ref := kube.Ref{Resource: resource, ObjectKey: client.ObjectKey{Namespace: r.namespace, Name: name}}
	r.watch(ref)
	if err := r.Client.Get(ctx, ref.ObjectKey, into); err != nil {
		return ref, readError(ref, err)
	}
	r.versions = append(r.versions, into.GetResourceVersion())
	return ref, nil
}

func (r *reading) noteServing(ref kube.Ref, pem []byte) {
	if chain, ok := verify.ParseChain(ref.String(), pem); ok {
		r.serving = append(r.serving, chain)
	}
}

func (r *reading) pick(ref kube.Ref, data map[string][]byte, key string) (bundle.Input, error) {
	r.noteServing(ref, data[corev1.TLSCertKey])
	key = cmp.Or(key, v1alpha1.DefaultKey)
	value, ok := data[key]
	if !ok {
		keys := cmp.Or(text.List(slices.Sorted(maps.Keys(data))), "none")
		return bundle.Input{}, failure(v1alpha1.InvalidBundleReason,
			"%s has no key %s (its keys: %s); add it, or set the source's key", ref, key, keys)
	}
	return bundle.Input{Name: fmt.Sprintf("%s (key %s)", ref, key), Data: value}, nil
}

func inlineName(index int) string { return fmt.Sprintf("spec.sources[%d].inline", index) }
