package kit

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Denial is the message of /deny.
const Denial = "frozen by the platform team"

// Webhook is a TLS server that admits everything at /admit, nothing at /deny,
// patches at /mutate, converts at /convert, has an empty aggregated API, and never answers at /hang.
type Webhook struct {
	Port                                int
	Admissions, Conversions, Handshakes atomic.Int64
	// WantsClientCertificate makes it refuse whoever has none, during the handshake.
	WantsClientCertificate atomic.Bool

	// RefusesAll makes it end each handshake with an alert, as a server without a certificate does.
	RefusesAll atomic.Bool
	server     *httptest.Server
	cert       atomic.Pointer[tls.Certificate]
	atURL      atomic.Pointer[tls.Certificate]
	patch      atomic.Pointer[string]
	closed     chan struct{}
	closing    sync.Once
}

// StartWebhook serves with the given certificate.
func StartWebhook(cert tls.Certificate) *Webhook {
	h := &Webhook{closed: make(chan struct{})}
	h.Serve(cert)
	h.server = httptest.NewUnstartedServer(h.Handler())
	h.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	// A handshake for each request, so that each one tests the bundle.
	h.server.Config.SetKeepAlivesEnabled(false)
	h.server.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		h.Handshakes.Add(1)
		if h.RefusesAll.Load() {
			return nil, http.ErrAbortHandler
		}
		config := &tls.Config{Certificates: []tls.Certificate{*h.cert.Load()}, SessionTicketsDisabled: true}
		if atURL := h.atURL.Load(); atURL != nil && hello.ServerName == "" {
			config.Certificates[0] = *atURL
		}
		if h.WantsClientCertificate.Load() {
			config.ClientAuth, config.MaxVersion = tls.RequireAnyClientCert, tls.VersionTLS12
		}
		return config, nil
	}}
	h.server.StartTLS()
	if address, ok := h.server.Listener.Addr().(*net.TCPAddr); ok {
		h.Port = address.Port
	}
	return h
}

// Handler answers the calls.
func (h *Webhook) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /admit", review(h.admit))
	mux.Handle("POST /deny", review(func(r *admissionv1.AdmissionReview) error {
		r.Request, r.Response = nil, &admissionv1.AdmissionResponse{UID: r.Request.UID, Result: &metav1.Status{Message: Denial}}
		return nil
	}))
	mux.Handle("POST /mutate", review(func(r *admissionv1.AdmissionReview) error {
		r.Request, r.Response = nil, &admissionv1.AdmissionResponse{
			UID: r.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(*h.patch.Load()),
		}
		return nil
	}))
	mux.HandleFunc("GET /apis/{group}/v1", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{GroupVersion: r.PathValue("group") + "/v1"}) // the API server reports a cut reply
	})
	mux.Handle("POST /convert", review(h.convert))
	mux.Handle("POST /hang", review(func(*admissionv1.AdmissionReview) error {
		<-h.closed
		return http.ErrServerClosed
	}))

	return mux
}

// Serve switches to another certificate.
func (h *Webhook) Serve(cert tls.Certificate) { h.cert.Store(&cert) }

// ServeAtURL gives those who call it by its IP address a certificate of their own.
func (h *Webhook) ServeAtURL(cert tls.Certificate) { h.atURL.Store(&cert) }

// Mutate sets the JSON patch that /mutate answers with.
func (h *Webhook) Mutate(patch string) { h.patch.Store(&patch) }

// Close stops the server.
func (h *Webhook) Close() {
	h.closing.Do(func() { close(h.closed) })
	h.server.Close()
}

func (h *Webhook) admit(r *admissionv1.AdmissionReview) error {
	h.Admissions.Add(1)
	r.Request, r.Response = nil, &admissionv1.AdmissionResponse{UID: r.Request.UID, Allowed: true}
	return nil
}

func (h *Webhook) convert(r *apiextensionsv1.ConversionReview) error {
	h.Conversions.Add(1)
	response := &apiextensionsv1.ConversionResponse{UID: r.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range r.Request.Objects {
		u := &unstructured.Unstructured{}
		if err := u.UnmarshalJSON(raw.Raw); err != nil {
			return err
		}
		u.SetAPIVersion(r.Request.DesiredAPIVersion)
		response.ConvertedObjects = append(response.ConvertedObjects, runtime.RawExtension{Object: u})
	}
	r.Request, r.Response = nil, response
	return nil
}

func review[T any](answer func(*T) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body T
		err := json.NewDecoder(r.Body).Decode(&body)
		if err == nil {
			err = answer(&body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body) // the API server reports a cut reply
	}
}
