// Package controllers runs three loops, through which data flows one way:
//
//	bundle loop:  a CAInjection's sources -> its bundle
//	target loop:  a target and the bundles for its slots -> a write
//	status loop:  a CAInjection's targets -> its status and events
//
// They are apart so that a write to a target never waits for a status update,
// which the very webhook that lacks its bundle may be holding up. Two
// more stand beside them: one issues selfSigned Secrets, and one wakes Flux.
package controllers

import (
	"time"

	fluxcontroller "github.com/fluxcd/pkg/runtime/controller"
	"github.com/fluxcd/pkg/runtime/events"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/inventory"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
)

// requestTimeout bounds one pass of the bundle loop or the status loop.
const requestTimeout = 15 * time.Second

// maxOutageDelay bounds the back-off after a failure that may pass by itself.
// No watch tells when it has, and a webhook may be down until the retry.
const maxOutageDelay = 30 * time.Second

// Options configure the controller.
type Options struct {
	// Client must not read from a cache.
	Client client.Client
	Writer *ssa.Writer
	// Events are about CAInjections. TargetEvents have no namespace, which
	// notification-controller needs.
	Events, TargetEvents events.Recorder
	// Certificates is the watch of cert-manager's Certificates.
	Certificates *inventory.Optional
	// APIServerCA is the source of the annotation inject-apiserver-ca.
	APIServerCA func() ([]byte, error)
	// Clock tells when certificates expire, and paces retries and repairs.
	Clock clock.PassiveClock

	TrustedNamespaces      []string
	CertManagerAnnotations bool
	// Concurrent is how many targets are written at a time, and how many
	// CAInjections are read.
	Concurrent  int
	RateLimiter fluxcontroller.RateLimiterOptions
}

// controller is what the loops share.
type controller struct {
	Options

	roster               *roster
	inventory            *inventory.Inventory
	matches              matches
	ledger               ledger
	news                 news
	outbox, targetOutbox outbox
	gate                 gate
	started              time.Time
	// disputed has the CAInjections whose Contested condition this process set.
	disputed  syncMap[client.ObjectKey, bool]
	issuances syncMap[client.ObjectKey, issuance]
	// problems has the events that were last sent for each annotation.
	problems syncMap[client.ObjectKey, sets.Set[problem]]
	// pendingSince is when each status was first held back for a write.
	pendingSince syncMap[client.ObjectKey, time.Time]

	bundles   *trigger
	statuses  *trigger
	issuers   *trigger
	deployers *trigger
	// One queue for each kind: admission webhooks can stall the writes to CRDs,
	// but never those to the webhook configuration that would cure them.
	targets map[*target.Kind]*trigger
}
