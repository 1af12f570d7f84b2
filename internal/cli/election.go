package cli

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/fluxcd/pkg/runtime/leaderelection"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// leaseName must never change: two releases with different locks would both
// lead during an upgrade.
const leaseName = "cagraft-leader-election"

// elect sets up leader election, and returns a readiness check for it.
func (o *runOptions) elect(options *ctrl.Options, config *rest.Config, namespace string) func(*http.Request) error {
	if !o.election.Enable {
		return func(*http.Request) error { return nil }
	}
	access := &leaseAccess{lease: client.ObjectKey{Namespace: namespace, Name: leaseName}, memory: 3 * o.election.RetryPeriod}
	if o.watch.LabelSelector != "" {
		access.lease.Name = leaderelection.GenerateID(leaseName, o.watch.LabelSelector)
	}

	options.LeaderElection = true
	options.LeaderElectionID = access.lease.Name
	options.LeaderElectionNamespace = namespace
	options.LeaderElectionResourceLock = resourcelock.LeasesResourceLock
	options.LeaderElectionReleaseOnCancel = o.election.ReleaseOnCancel
	options.LeaseDuration = &o.election.LeaseDuration
	options.RenewDeadline = &o.election.RenewDeadline
	options.RetryPeriod = &o.election.RetryPeriod
	options.LeaderElectionConfig = rest.CopyConfig(config)
	options.LeaderElectionConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return leaseTransport{next, access} })
	return access.ready
}

// leaseAccess follows the answers to the elector's requests. The elector alone
// would make a process that may never lead look like a healthy standby.
type leaseAccess struct {
	lease client.ObjectKey
	// memory is how long a refused update counts. A standby makes none.
	memory time.Duration

	mu       sync.Mutex
	answered bool
	// refusal is why a request with this method was last refused.
	refusal   error
	method    string
	refusedAt time.Time
}

var leaseVerbs = map[string]string{http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update"}

func (a *leaseAccess) observe(method string, code int) {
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
	case code == http.StatusForbidden:
		refusal = fmt.Errorf("may not %[1]s Lease %[2]s; grant %[1]s on leases.coordination.k8s.io in that namespace, "+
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

func (a *leaseAccess) ready(*http.Request) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.refusal == nil && !a.answered {
		return fmt.Errorf("has not seen Lease %s yet", a.lease)
	}
	return a.refusal
}

type leaseTransport struct {
	next   http.RoundTripper
	access *leaseAccess
}

func (t leaseTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		t.access.observe(request.Method, response.StatusCode)
	}
	return response, err
}
