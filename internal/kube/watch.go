package kube

import (
	"context"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/json"

	"cagraft.dev/cagraft/internal/target"
)

// watchTargets opens the watch of a cluster-scoped kind. It decodes each event once, where
// client-go's watch goes through three layers of decoders, at five times the cost for a CRD.
func watchTargets(ctx context.Context, c rest.Interface, kind *target.Kind, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	stream, err := c.Get().
		AbsPath("apis", kind.Resource.Group, kind.Resource.Version, kind.Resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		Stream(ctx)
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
