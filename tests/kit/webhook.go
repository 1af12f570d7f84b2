package kit

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	"cagraft.dev/cagraft/tests/reviews"
)

// Webhook is a TLS server for the calls of an API server.
type Webhook struct {
	reviews.Answers
	Port       int
	Handshakes atomic.Int64
	// WantsClientCertificate makes it refuse whoever has none, during the handshake.
	WantsClientCertificate atomic.Bool

	// RefusesAll makes it end each handshake with an alert, as a server without a certificate does.
	RefusesAll atomic.Bool
	// FailsAll makes it answer each request with an error, after a good handshake.
	FailsAll atomic.Bool
	server   *httptest.Server
	cert     atomic.Pointer[tls.Certificate]
	atURL    atomic.Pointer[tls.Certificate]
	closed   chan struct{}
	closing  sync.Once
}

// StartWebhook serves with the given certificate.
func StartWebhook(cert tls.Certificate) *Webhook {
	h := &Webhook{closed: make(chan struct{})}
	h.Serve(cert)
	answers := h.Handler(h.closed)
	h.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h.FailsAll.Load() {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		answers.ServeHTTP(w, r)
	}))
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

// Serve switches to another certificate.
func (h *Webhook) Serve(cert tls.Certificate) { h.cert.Store(&cert) }

// ServeAtURL gives those who call it by its IP address a certificate of their own.
func (h *Webhook) ServeAtURL(cert tls.Certificate) { h.atURL.Store(&cert) }

// Close stops the server.
func (h *Webhook) Close() {
	h.closing.Do(func() { close(h.closed) })
	h.server.Close()
}
