package kit

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Times applies a fault to the first n matching requests.
func Times(n int64, match func(Request) bool, fault Interceptor) (hook Interceptor, hits func() int64) {
	var count atomic.Int64
	return func(w http.ResponseWriter, r Request, forward func(http.ResponseWriter)) {
		if match(r) && count.Add(1) <= n {
			fault(w, r, forward)
		} else {
			forward(w)
		}
	}, func() int64 { return min(count.Load(), n) }
}

// Refusal is a fault that answers in the API server's place.
func Refusal(code int32, reason metav1.StatusReason) Interceptor {
	return func(w http.ResponseWriter, _ Request, _ func(http.ResponseWriter)) {
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		Refuse(w, code, reason)
	}
}

// LostReply is a fault that lets the request take effect, and drops its answer.
func LostReply(_ http.ResponseWriter, _ Request, forward func(http.ResponseWriter)) {
	forward(httptest.NewRecorder())
	panic(http.ErrAbortHandler)
}

// Valve holds traffic back while it is shut.
type Valve struct {
	mu   sync.Mutex
	shut chan struct{}
}

// NewValve returns an open valve.
func NewValve() *Valve { return &Valve{} }

// Shut holds back all that comes from now on.
func (v *Valve) Shut() *Valve {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.shut == nil {
		v.shut = make(chan struct{})
	}
	return v
}

// Open lets everything through.
func (v *Valve) Open() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.shut != nil {
		close(v.shut)
		v.shut = nil
	}
}

func (v *Valve) pass() {
	v.mu.Lock()
	shut := v.shut
	v.mu.Unlock()
	if shut != nil {
		<-shut
	}
}

// OnRequests holds matching requests before they reach the API server.
func (v *Valve) OnRequests(match func(Request) bool) Interceptor {
	return func(w http.ResponseWriter, r Request, forward func(http.ResponseWriter)) {
		if match(r) {
			v.pass()
		}
		forward(w)
	}
}

// OnReplies holds the bytes of matching replies, such as the events of a watch.
func (v *Valve) OnReplies(match func(Request) bool) Interceptor {
	return func(w http.ResponseWriter, r Request, forward func(http.ResponseWriter)) {
		if match(r) {
			w = valveWriter{w, v}
		}
		forward(w)
	}
}

type valveWriter struct {
	http.ResponseWriter

	valve *Valve
}

func (w valveWriter) Write(data []byte) (int, error) {
	w.valve.pass()
	return w.ResponseWriter.Write(data)
}

// Unwrap lets the proxy flush.
func (w valveWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
