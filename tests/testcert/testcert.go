// Package testcert makes throwaway certificates for tests and the demo. It
// panics where it would otherwise return an error that cannot happen.
package testcert

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"math/big"
	"net"
	"time"
)

// Cert is a certificate with its key.
type Cert struct {
	*x509.Certificate

	key *ecdsa.PrivateKey
}

// NewCA returns a CA that is valid for a year.
func NewCA(name string) Cert { return NewCAUntil(name, time.Now().AddDate(1, 0, 0)) }

// NewCAUntil returns a CA that expires at the given time.
func NewCAUntil(name string, notAfter time.Time) Cert { return sign(authority(name, notAfter), nil) }

// NewCAOfSize returns a CA whose PEM has about that many bytes. One with an RSA key of 2,048 bits has 1,100.
func NewCAOfSize(name string, size int) Cert {
	const usual = 560
	template := authority(name, time.Now().AddDate(1, 0, 0))
	template.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 999}, Value: make([]byte, max(size-usual, 0)*48/65)}}
	return sign(template, nil)
}

// NewOddCA returns a CA of a changed template, which Go need not be able to parse.
func NewOddCA(name string, change func(*x509.Certificate)) Cert {
	ca := NewCA(name)
	template := *ca.Certificate
	change(&template)
	ca.Raw = must(x509.CreateCertificate(rand.Reader, &template, &template, ca.key.Public(), ca.key))
	return ca
}

// NewCAWithNegativeSerial has no valid signature, since Go will not sign it. Nobody verifies that of a root.
func NewCAWithNegativeSerial(name string) Cert {
	ca := NewOddCA(name, func(c *x509.Certificate) { c.SerialNumber = big.NewInt(0x7654_3210) })
	ca.Raw = bytes.Replace(ca.Raw, []byte{0x76, 0x54, 0x32, 0x10}, []byte{0xf6, 0x54, 0x32, 0x10}, 1)
	return ca
}

// Intermediate returns a CA that this one has signed.
func (c Cert) Intermediate(name string) Cert { return sign(authority(name, c.NotAfter), &c) }

func authority(name string, notAfter time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotAfter:              notAfter,
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
}

// SelfSigned returns a serving certificate that is its own issuer, and no CA.
func SelfSigned(dnsNames ...string) Cert { return sign(serving(dnsNames), nil) }

// Issue returns a serving certificate for loopback and the given names.
func (c Cert) Issue(dnsNames ...string) Cert { return sign(serving(dnsNames), &c) }

// IssueUntil is Issue for a certificate that expires at the given time.
func (c Cert) IssueUntil(notAfter time.Time, dnsNames ...string) Cert {
	template := serving(dnsNames)
	template.NotAfter = notAfter
	return sign(template, &c)
}

// IssueOdd is Issue with a changed template.
func (c Cert) IssueOdd(change func(*x509.Certificate), dnsNames ...string) Cert {
	template := serving(dnsNames)
	change(template)
	return sign(template, &c)
}

// Renewed returns a CA of the same name and key, with a changed template.
func (c Cert) Renewed(change func(*x509.Certificate)) Cert {
	template := *c.Certificate
	change(&template)
	return Cert{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, &template, &template, c.key.Public(), c.key)))), c.key}
}

// PEM returns the certificate alone.
func (c Cert) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
}

// KeyPEM returns the private key.
func (c Cert) KeyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(c.key))}))
}

// TLS returns the pair for a server, which also presents the intermediates.
func (c Cert) TLS(intermediates ...Cert) tls.Certificate {
	pair := tls.Certificate{Certificate: [][]byte{c.Raw}, PrivateKey: c.key}
	for _, intermediate := range intermediates {
		pair.Certificate = append(pair.Certificate, intermediate.Raw)
	}
	return pair
}

func serving(dnsNames []string) *x509.Certificate {
	return &x509.Certificate{
		Subject:     pkix.Name{CommonName: "webhook"},
		NotAfter:    time.Now().AddDate(1, 0, 0),
		DNSNames:    dnsNames,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
}

func sign(template *x509.Certificate, issuer *Cert) Cert {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	if issuer == nil {
		issuer = &Cert{template, key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.Certificate, key.Public(), issuer.key))
	return Cert{must(x509.ParseCertificate(der)), key}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
