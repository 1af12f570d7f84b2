package kube

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	eventv1 "github.com/fluxcd/pkg/apis/event/v1"
	fluxevents "github.com/fluxcd/pkg/runtime/events"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/internal/text"
)

// +kubebuilder:rbac:roleName=cagraft-sources,groups="",resources=events,verbs=create;patch

const (
	// maxWaiting bounds the events that wait for notification-controller.
	maxWaiting = 1000
	// maxMessageLength leaves room for a condition's message and a digest.
	maxMessageLength = 3 << 10
	// maxMetadataBytes bounds the annotations that one event takes along.
	maxMetadataBytes = 8 << 10
)

// Event is what happened to an object.
type Event struct {
	Type, Reason, Message string
}

// Recorder never blocks. Flux's own waits for notification-controller, and
// retries for many seconds if that is down, so it gets a queue to itself.
type Recorder struct {
	kubernetes, notifications fluxevents.Recorder
	// waiting is nil without a notification-controller.
	waiting chan notification
}

type notification struct {
	Event

	about *metav1.PartialObjectMetadata
}

// NewRecorder returns a recorder that runs with the manager. The address of
// notification-controller may be empty.
func NewRecorder(mgr ctrl.Manager, controller, address string) (*Recorder, error) {
	kubernetes, kubernetesErr := fluxevents.NewRecorder(ctrl.Log, "", controller, fluxevents.WithManager(mgr))
	notifications, err := fluxevents.NewRecorder(ctrl.Log, address, controller, fluxevents.WithScheme(mgr.GetScheme()))
	r := &Recorder{kubernetes: kubernetes, notifications: notifications}
	err = errors.Join(kubernetesErr, err)
	if err != nil || address == "" {
		return r, err
	}
	r.waiting = make(chan notification, maxWaiting)
	return r, mgr.Add(r)
}

// Record logs the event and sends it.
func (r *Recorder) Record(ctx context.Context, kind schema.GroupVersionKind, obj metav1.Object, e Event) {
	e.Message = text.Line(e.Message, maxMessageLength)
	log.FromContext(ctx).Info(e.Message, "reason", e.Reason)
	n := notification{e, reference(kind, obj)}
	n.send(r.kubernetes)
	// notification-controller knows only of objects that have a namespace.
	if r.waiting == nil || obj.GetNamespace() == "" {
		return
	}
	select {
	case r.waiting <- n:
	default:
		log.FromContext(ctx).Info("Dropped a notification, because too many are waiting; check --events-addr")
	}
}

// Start sends notifications until ctx ends. It does not wait for the last one,
// which cannot be cancelled.
func (r *Recorder) Start(ctx context.Context) error {
	go func() {
		for {
			select {
			case n := <-r.waiting:
				n.send(r.notifications)
			case <-ctx.Done():
				return
			}
		}
	}()
	<-ctx.Done()
	return nil
}

func (n notification) send(to fluxevents.Recorder) {
	to.Eventf(n.about, nil, n.Type, n.Reason, "Inject", "%s", n.Message)
}

// reference is as much of an object as an event needs, so that events that wait
// take little memory.
func reference(kind schema.GroupVersionKind, obj metav1.Object) *metav1.PartialObjectMetadata {
	about := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(),
	}}
	about.SetGroupVersionKind(kind)
	annotations, room := obj.GetAnnotations(), maxMetadataBytes
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if size := len(key) + len(annotations[key]); strings.HasPrefix(key, eventv1.Group+"/") && size <= room {
			metav1.SetMetaDataAnnotation(&about.ObjectMeta, key, annotations[key])
			room -= size
		}
	}
	return about
}
