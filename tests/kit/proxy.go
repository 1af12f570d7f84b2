package kit

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Request is one request to the API server.
type Request struct {
	Method      string
	Path        string
	Query       url.Values
	ContentType string
	Body        string
}

// IsWatch reports whether the request opens a watch.
func (r Request) IsWatch() bool { return r.Query.Get("watch") == "true" }

// IsLease reports whether the request is for leader election.
func (r Request) IsLease() bool {
	return strings.Contains(r.Path, "/leases") || strings.Contains(r.Body, "LeaderElection")
}

// IsWrite reports whether the request changes something, leader election aside.
func (r Request) IsWrite() bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead && !r.IsLease() && !r.Query.Has("dryRun")
}

// IsApply reports whether the request is a server-side apply.
func (r Request) IsApply() bool { return strings.HasPrefix(r.ContentType, "application/apply-patch") }

// IsTargetWrite reports whether the request changes a cluster-wide object that is not cagraft's own.
func (r Request) IsTargetWrite() bool {
	return r.IsWrite() && !strings.Contains(r.Path, "/namespaces/") && !strings.Contains(r.Path, "/cagraft.dev/")
}

// IsStatusWrite reports whether the request changes a status.
func (r Request) IsStatusWrite() bool { return r.IsWrite() && strings.HasSuffix(r.Path, "/status") }

// IsList reports whether the request is for all objects, paged or streamed.
func (r Request) IsList() bool { return r.Query.Has("limit") || r.Query.Has("sendInitialEvents") }

// IsRelease reports whether the request edits managedFields.
func (r Request) IsRelease() bool {
	return r.ContentType == string(types.JSONPatchType) && strings.Contains(r.Body, "/metadata/managedFields/")
}

// IsInjection reports whether the request writes a bundle.
func (r Request) IsInjection() bool {
	return r.IsTargetWrite() && (r.IsApply() || strings.Contains(r.Body, `/caBundle"`))
}

// Interceptor handles a request in place of the proxy. forward sends it on to the
// API server, and writes the reply to its argument.
type Interceptor func(w http.ResponseWriter, r Request, forward func(http.ResponseWriter))

// Proxy stands between a client and the API server. It records the requests,
// and lets a test get in their way.
type Proxy struct {
	// Config reaches the API server through the proxy.
	Config *rest.Config

	server *httptest.Server
	// applies outlives a Reset.
	applies atomic.Int64
	// writing counts the writes that the API server has yet to answer.
	writing atomic.Int64
	// orphaned is set once the client has been killed.
	orphaned atomic.Bool
	mu       sync.Mutex
	requests []Request
	hook     Interceptor
}

// StartProxy serves the API server that config points to, under its identity.
func StartProxy(config *rest.Config) (*Proxy, error) {
	upstream, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	reverse := httputil.NewSingleHostReverseProxy(upstream)
	reverse.FlushInterval = -1
	reverse.ModifyResponse = lagWatch
	// As without a proxy, an API server that is down gives no answer.
	reverse.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	reverse.ErrorLog = log.New(io.Discard, "", 0)
	reverse.Transport, err = rest.TransportFor(config)
	if err != nil {
		return nil, err
	}

	p := &Proxy{}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, reverse) }))
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = reverse.ErrorLog
	p.server.StartTLS()
	p.Config = &rest.Config{Host: p.server.URL, TLSClientConfig: rest.TLSClientConfig{
		CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw}),
	}}
	return p, nil
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client is gone
	}
	request := Request{r.Method, r.URL.Path, r.URL.Query(), r.Header.Get("Content-Type"), string(body)}
	forward := func(w http.ResponseWriter) {
		if p.orphaned.Load() {
			return
		}
		r.Body = io.NopCloser(strings.NewReader(request.Body))
		if request.IsWrite() {
			p.writing.Add(1)
			defer p.writing.Add(-1)
		}
		upstream.ServeHTTP(w, r)
	}

	if request.IsApply() {
		p.applies.Add(1)
	}
	p.mu.Lock()
	p.requests = append(p.requests, request)
	hook := p.hook
	p.mu.Unlock()
	if hook == nil {
		forward(w)
	} else {
		hook(w, request, forward)
	}
}

// Intercept puts a hook in the way of all later requests. nil removes it.
func (p *Proxy) Intercept(hook Interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hook = hook
}

// Requests returns the recorded requests that pass keep.
func (p *Proxy) Requests(keep func(Request) bool) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r Request) bool { return !keep(r) })
}

// Reset forgets the recorded requests.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

// Cut drops all open connections.
func (p *Proxy) Cut() { p.server.CloseClientConnections() }

// Close stops the proxy.
func (p *Proxy) Close() {
	p.Cut()
	p.server.Close()
}

// Refuse answers as the API server does when a request fails.
func Refuse(w http.ResponseWriter, code int32, reason metav1.StatusReason) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{ // the client may be gone
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: "refused by the test's proxy",
	})
}
