package main

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// patience bounds each wait.
const patience = 5 * time.Minute

// slotWatch times how long a CA takes to reach the benchmark's targets.
type slotWatch struct {
	stop context.CancelFunc

	mu      sync.Mutex
	ca      []byte
	count   int
	holders sets.Set[string]
	done    chan time.Time
}

func watchSlots(ctx context.Context, config *rest.Config, scheme *runtime.Scheme) *slotWatch {
	w := &slotWatch{}
	ctx, w.stop = context.WithCancel(ctx)
	informers := must(cache.New(config, cache.Options{Scheme: scheme, DefaultLabelSelector: labels.SelectorFromSet(labels.Set{"app": "bench"})}))
	for _, kind := range []client.Object{&apiextensionsv1.CustomResourceDefinition{}, &admissionv1.ValidatingWebhookConfiguration{}} {
		must(must(informers.GetInformer(ctx, kind)).AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: w.see, UpdateFunc: func(_, current any) { w.see(current) },
		}))
	}
	go func() { _ = informers.Start(ctx) }() // a failure shows as a time-out
	return w
}

func (w *slotWatch) see(object any) {
	var name string
	var value []byte
	switch o := object.(type) {
	case *apiextensionsv1.CustomResourceDefinition:
		name, value = o.Name, o.Spec.Conversion.Webhook.ClientConfig.CABundle
	case *admissionv1.ValidatingWebhookConfiguration:
		name, value = o.Name, o.Webhooks[0].ClientConfig.CABundle
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ca != nil && bytes.Contains(value, w.ca) && w.holders.Insert(name).Len() == w.count {
		w.ca = nil
		w.done <- time.Now()
	}
}

// changeCA puts a new CA into a Secret, then calls after, and returns the
// seconds until count targets hold it.
func (l *lab) changeCA(secret string, count int, after ...func()) float64 {
	ca, done := testcert.NewCA("bench").PEM(), make(chan time.Time, 1)
	l.slots.mu.Lock()
	l.slots.ca, l.slots.count, l.slots.holders, l.slots.done = []byte(ca), count, sets.New[string](), done
	l.slots.mu.Unlock()

	began := time.Now()
	l.deploy(l.app.SharedSecret(secret, ca))
	for _, act := range after {
		act()
	}
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	select {
	case at := <-done:
		return at.Sub(began).Seconds()
	case <-ctx.Done():
		panic(abort{fmt.Errorf("the CA did not reach %d targets: %w", count, ctx.Err())})
	}
}

// startWithCA starts a subject, and returns once it has served count targets.
func (l *lab) startWithCA(s subject, roundTrip time.Duration, secret string, count int) (p *kit.Process) {
	l.changeCA(secret, count, func() { p = l.start(s, roundTrip) })
	l.awaitQuiet()
	return p
}
