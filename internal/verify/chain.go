// Package verify checks serving certificates as the API server would. All of it is pure.
package verify

import (
	"crypto/x509"
	"time"

	certutil "k8s.io/client-go/util/cert"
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
	// seen is set if it is from an earlier probe.
	seen time.Time
}

// NewChain returns false if there is no certificate, or too much to keep.
func NewChain(from string, certificates []*x509.Certificate) (Chain, bool) {
	size := 0
	for _, c := range certificates {
		size += len(c.Raw)
	}
	return Chain{From: from, certificates: certificates}, size > 0 && size <= maxChainBytes
}

// ParseChain is NewChain for a tls.crt.
func ParseChain(from string, pem []byte) (Chain, bool) {
	certificates, _ := certutil.ParseCertsPEM(pem) // a damaged one is no evidence
	return NewChain(from, certificates)
}

func (c Chain) leaf() *x509.Certificate { return c.certificates[0] }

func (c Chain) sameLeaf(other Chain) bool { return c.leaf().Equal(other.leaf()) }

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
