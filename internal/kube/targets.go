package kube

import (
	"context"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/json"

	"cagraft.dev/cagraft/internal/target"
)

// client-go passes each object through two or three layers of decoders, and for a CRD that costs
// more than all else that cagraft does. The requests in this file decode a cluster-scoped target once.

// targetClient reads and patches targets in that way, and leaves all else to the client in it.
type targetClient struct {
	client.WithWatch
	rest  rest.Interface
	kinds target.Kinds
}

func (c targetClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	u, kind := c.asTarget(obj)
	if kind == nil {
		return c.WithWatch.Get(ctx, key, obj, opts...)
	}
	options := new(client.GetOptions).ApplyOptions(opts).AsGetOptions()
	return decode(requestFor(c.rest.Get(), kind, options).Name(key.Name).Do(ctx), u)
}

func (c targetClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	u, kind := c.asTarget(obj)
	if kind == nil {
		return c.WithWatch.Patch(ctx, obj, patch, opts...)
	}
	body, err := patch.Data(obj)
	if err != nil {
		return err
	}
	options := new(client.PatchOptions).ApplyOptions(opts).AsPatchOptions()
	return decode(requestFor(c.rest.Patch(patch.Type()), kind, options).Name(u.GetName()).Body(body).Do(ctx), u)
}

// asTarget returns a nil kind for any other object.
func (c targetClient) asTarget(obj client.Object) (*unstructured.Unstructured, *target.Kind) {
	u, ok := obj.(*unstructured.Unstructured)
	if !ok {
		return nil, nil
	}
	kind := c.kinds.Named(u.GetKind())
	if kind == nil || kind.Keyed || kind.GVK() != u.GroupVersionKind() {
		return nil, nil
	}
	return u, kind
}

func requestFor(request *rest.Request, kind *target.Kind, options runtime.Object) *rest.Request {
	return request.AbsPath("apis", kind.Resource.Group, kind.Resource.Version).Resource(kind.Resource.Resource).
		SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func decode(result rest.Result, into *unstructured.Unstructured) error {
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw() // its error is the same
	into.Object = nil
	return json.UnmarshalCaseSensitivePreserveInts(body, &into.Object)
}

func watchTargets(ctx context.Context, c rest.Interface, kind *target.Kind, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	var stream io.ReadCloser
	// An error makes the informer list all targets again, so a broken connection is retried, as client-go does.
	broken := func(err error) bool { return utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) }
	err := retry.OnError(wait.Backoff{Steps: 10, Duration: time.Second}, broken, func() (err error) {
		stream, err = requestFor(c.Get(), kind, &options).Stream(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	decoder := eventDecoder{stream, json.NewDecoderCaseSensitivePreserveInts(stream)}
	return watch.NewStreamWatcher(decoder, apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
}

type eventDecoder struct {
	stream io.Closer
	events json.Decoder
}

func (d eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object map[string]any  `json:"object"`
	}
	err := d.events.Decode(&event)
	return event.Type, &unstructured.Unstructured{Object: event.Object}, err
}

func (d eventDecoder) Close() { _ = d.stream.Close() } // nothing was written
