package controllers

import (
	"context"

	"github.com/fluxcd/pkg/runtime/events"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const outboxSize = 1000

// outbox sends events in the background. Flux's recorder waits for
// notification-controller, and retries for many seconds if that is down.
type outbox struct {
	recorder events.Recorder
	queue    chan event
}

type event struct {
	about                      runtime.Object
	eventType, reason, message string
}

func (o outbox) send(ctx context.Context, about runtime.Object, eventType, reason, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	select {
	case o.queue <- event{about, eventType, reason, message}:
	default:
		log.FromContext(ctx).Info("Dropped an event, because too many are waiting; check --events-addr")
	}
}

// Start runs until ctx ends.
func (o outbox) Start(ctx context.Context) error {
	for {
		select {
		case e := <-o.queue:
			o.recorder.Eventf(e.about, nil, e.eventType, e.reason, "Inject", "%s", e.message)
		case <-ctx.Done():
			return nil
		}
	}
}
