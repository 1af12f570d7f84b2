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
	"cagraft.dev/cagraft/internal/text"
)

// The kinds of object that a source may be.
const (
	Secret      = "Secret"
	ConfigMap   = "ConfigMap"
	Certificate = "Certificate"
)

// Ref names an object that a source is read from.
type Ref struct {
	Kind string
	client.ObjectKey
}

func (r Ref) String() string { return r.Kind + " " + r.Name }

// Loader reads sources from the API server.
type Loader struct {
	// Client must not be a cache: no Secret is to stay in memory.
	Client client.Reader
	// Certificates says why cert-manager's Certificates cannot be watched, if so.
	Certificates func() error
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
	// Versions changes whenever an object that was read does.
	Versions []string
}

// Load reads and merges sources. It calls watch before it reads an object, so
// that the caller misses no later change of it. Any error is an *Error.
func (l Loader) Load(ctx context.Context, obj *v1alpha1.CAInjection, now time.Time, watch func(Ref)) (Loaded, error) {
	r := reading{Loader: l, namespace: obj.Namespace, owner: obj.Name, watch: watch, now: now}
	var inputs []bundle.Input
	var issued bundle.Bundle
	var err error
	if spec := SelfSigned(obj.Spec.Sources); spec != nil {
		var input bundle.Input
		input, err = r.selfSigned(ctx, spec.SecretName)
		inputs = append(inputs, input)
		issued, _ = bundle.Trusted(string(input.Data))
	}
	err = cmp.Or(checkInline(obj.Spec.Sources), err)
	for i, s := range obj.Spec.Sources {
		if err == nil && s.SelfSigned == nil {
			var input bundle.Input
			input, err = r.input(ctx, i, s)
			inputs = append(inputs, input)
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
	watch            func(Ref)
	now              time.Time
	versions         []string
}

func (r *reading) merge(inputs []bundle.Input) (Loaded, error) {
	merged, warnings, err := bundle.Merge(inputs, r.now)
	if err != nil {
		return Loaded{}, &Error{Reason: v1alpha1.InvalidBundleReason, Err: err, Permanent: len(r.versions) == 0}
	}
	return Loaded{Bundle: merged, Warnings: warnings, Versions: r.versions}, nil
}

func (r *reading) input(ctx context.Context, index int, s v1alpha1.Source) (bundle.Input, error) {
	switch {
	case s.Secret != nil:
		var secret corev1.Secret
		ref, err := r.get(ctx, Secret, s.Secret.Name, &secret)
		if err != nil {
			return bundle.Input{}, err
		}
		return pick(ref, secret.Data, s.Secret.Key)

	case s.ConfigMap != nil:
		var configMap corev1.ConfigMap
		ref, err := r.get(ctx, ConfigMap, s.ConfigMap.Name, &configMap)
		if err != nil {
			return bundle.Input{}, err
		}
		data := map[string][]byte{}
		maps.Copy(data, configMap.BinaryData)
		for key, value := range configMap.Data {
			data[key] = []byte(value)
		}
		return pick(ref, data, s.ConfigMap.Key)

	case s.Certificate != nil:
		return r.certificate(ctx, s.Certificate.Name)

	default:
		return bundle.Input{Name: inlineName(index), Data: []byte(s.Inline)}, nil
	}
}

func (r *reading) get(ctx context.Context, kind, name string, into client.Object) (Ref, error) {
	ref := Ref{kind, client.ObjectKey{Namespace: r.namespace, Name: name}}
	r.watch(ref)
	if err := r.Client.Get(ctx, ref.ObjectKey, into); err != nil {
		return ref, readError(ref, err)
	}
	r.versions = append(r.versions, into.GetResourceVersion())
	return ref, nil
}

func pick(ref Ref, data map[string][]byte, key string) (bundle.Input, error) {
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
