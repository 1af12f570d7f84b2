// Package verify judges serving certificates as the API server would. All of it is pure.
package verify

import (
	"crypto/x509"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"cagraft.dev/cagraft/internal/deadline"
)

const (
	// maxChainBytes bounds what is kept of one server or Secret.
	maxChainBytes = 32 << 10
	// clockSkew keeps a certificate that was issued just now from raising an alarm.
	clockSkew = time.Minute
)

// Chain is a serving certificate, followed by its intermediates.
type Chain struct {
	// From names the endpoint or the Secret.
	From         string
	certificates []*x509.Certificate
}

// NewChain returns false if there is no certificate, or too much to keep.
func NewChain(from string, certificates []*x509.Certificate) (Chain, bool) {
	size := 0
	for _, c := range certificates {
		size += len(c.Raw)
	}
	return Chain{from, certificates}, size > 0 && size <= maxChainBytes
}

// ParseChain is NewChain for a tls.crt.
func ParseChain(from string, pem []byte) (Chain, bool) {
	certificates, _ := certutil.ParseCertsPEM(pem) // a damaged one is no evidence
	return NewChain(from, certificates)
}

func (c Chain) leaf() *x509.Certificate { return c.certificates[0] }

func (c Chain) isFor(name string) bool { return c.leaf().VerifyHostname(name) == nil }

// verify returns each path to one of the roots.
func (c Chain) verify(roots *x509.CertPool, name string, at time.Time) ([][]*x509.Certificate, error) {
	intermediates := x509.NewCertPool()
	for _, intermediate := range c.certificates[1:] {
		intermediates.AddCert(intermediate)
	}
	if start := c.leaf().NotBefore; at.Before(start) && start.Sub(at) < clockSkew {
		at = start
	}
	return c.leaf().Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, DNSName: name, CurrentTime: at})
}

// Servers is what one probe of an address found.
type Servers struct {
	Began time.Time
	// Chains has that of each endpoint that answered.
	Chains []Chain
	// Silence is why there are none, or not one for each endpoint.
	Silence string
	// Unready is set if an endpoint that was not asked may come back as it was.
	Unready bool
	// Off is set if no probe will ever tell more.
	Off bool
}

// NextChange is when a certificate that was served next begins or ends, if ever.
func (s *Servers) NextChange() (next time.Time) {
	for _, chain := range s.Chains {
		for _, c := range chain.certificates {
			next = deadline.Next(s.Began, next, c.NotBefore, c.NotAfter.Add(time.Second))
		}
	}
	return next
}

// SameAs reports whether an earlier probe, which may be nil, leads to the same verdicts.
func (s *Servers) SameAs(earlier *Servers) bool {
	return earlier != nil && s.Silence == earlier.Silence && s.Unready == earlier.Unready && s.NextChange().Equal(earlier.NextChange()) &&
		slices.EqualFunc(s.Chains, earlier.Chains, func(a, b Chain) bool {
			return a.From == b.From && slices.EqualFunc(a.certificates, b.certificates, (*x509.Certificate).Equal)
		})
}
