package kube

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/fluxcd/pkg/runtime/leaderelection"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Elect sets up leader election under a Lease, if that is enabled.
func Elect(options *ctrl.Options, config *rest.Config, lease client.ObjectKey, flags leaderelection.Options) *LeaseAccess {
	if !flags.Enable {
		return &LeaseAccess{answered: true}
	}
	access := &LeaseAccess{lease: lease, memory: 3 * flags.RetryPeriod}
	options.LeaderElection = true
	options.LeaderElectionID = lease.Name
	options.LeaderElectionNamespace = lease.Namespace
	options.LeaderElectionResourceLock = resourcelock.LeasesResourceLock
	options.LeaderElectionReleaseOnCancel = flags.ReleaseOnCancel
	options.LeaseDuration = &flags.LeaseDuration
	options.RenewDeadline = &flags.RenewDeadline
	options.RetryPeriod = &flags.RetryPeriod
	options.LeaderElectionConfig = rest.CopyConfig(config)
	options.LeaderElectionConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return leaseTransport{next, access} })
	return access
}

// LeaseAccess follows the answers to the elector's requests. The elector alone
// would make a process that may never lead look like a healthy standby.
type LeaseAccess struct {
	lease client.ObjectKey
	// memory is how long a refused update counts. A standby makes none.
	memory time.Duration
	// WebhookFailed is told each admission webhook that cannot be called for the Lease.
	WebhookFailed func(name string)

	mu       sync.Mutex
	answered bool
	// refusal is why a request with this method was last refused.
	refusal   error
	method    string
	refusedAt time.Time
}

var leaseVerbs = map[string]string{http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update"}

func (a *LeaseAccess) observe(method string, code int, body []byte) {
	webhook := FailedWebhook(string(body))
	if code >= http.StatusMultipleChoices && webhook != "" {
		defer a.WebhookFailed(webhook) // after the lock is released
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var refusal error
	switch {
	case code < http.StatusMultipleChoices:
		a.answered = true
		// A Lease that exists needs no create, but a get that works says nothing of update.
		if method == a.method || a.method != http.MethodPut || time.Since(a.refusedAt) > a.memory {
			a.refusal = nil
		}
		return
	case webhook != "":
		refusal = fmt.Errorf("cannot %s Lease %s, since the API server fails to call webhook %q; if a CAInjection selects that webhook, cagraft injects its bundle without the Lease. "+
			"If the error persists, repair the webhook, or exempt this namespace from it", leaseVerbs[method], a.lease, webhook)
	case code == http.StatusForbidden:
		refusal = fmt.Errorf("cagraft may not %[1]s Lease %[2]s; grant %[1]s on leases.coordination.k8s.io in that namespace, "+
			"or run with --enable-leader-election=false", leaseVerbs[method], a.lease)
	case code == http.StatusNotFound && method == http.MethodPost:
		refusal = fmt.Errorf("the namespace of Lease %s does not exist; correct RUNTIME_NAMESPACE", a.lease)
	default:
		return
	}
	if a.refusal == nil {
		ctrl.Log.Error(refusal, "Cannot take part in leader election")
	}
	a.refusal, a.method, a.refusedAt = refusal, method, time.Now()
}

// Ready is a readiness check.
func (a *LeaseAccess) Ready(*http.Request) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.refusal == nil && !a.answered {
		return fmt.Errorf("cagraft has not read Lease %s yet", a.lease)
	}
	return a.refusal
}

type leaseTransport struct {
	next   http.RoundTripper
	access *LeaseAccess
}

func (t leaseTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	var body []byte
	if response.StatusCode == http.StatusInternalServerError {
		body, err = io.ReadAll(response.Body)
		err = errors.Join(err, response.Body.Close())
		if err != nil {
			return nil, err
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
	}
	t.access.observe(request.Method, response.StatusCode, body)
	return response, nil
}
