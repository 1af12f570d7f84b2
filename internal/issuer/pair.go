// Package issuer makes and renews the serving certificate of a selfSigned source.
package issuer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"slices"
	"time"

	"cagraft.dev/cagraft/internal/bundle"
)

// backdating allows for clocks that differ.
const backdating = 5 * time.Minute

// pair is a serving certificate with its key and its CA.
type pair struct {
	cert, key, ca []byte

	leaf *x509.Certificate
}

// issue makes a fresh CA, signs one certificate with it, and forgets its key.
// Nobody can then get another certificate that the slots would trust.
func issue(want Request, now time.Time) (*pair, error) {
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	err = errors.Join(caErr, err)
	if err != nil {
		return nil, err
	}

	ca := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{ManagedBy}, CommonName: "CA " + rand.Text()[:10]},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(want.Lifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign,
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	if err != nil {
		return nil, err
	}
	ca, err = x509.ParseCertificate(caDER)
	if err != nil { // for its key id
		return nil, err
	}
	dnsNames, ips := split(want.Names)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{ManagedBy}},
		NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
		DNSNames: dnsNames, IPAddresses: ips, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: want.usages(),
	}, ca, key.Public(), caKey)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}

	encode := func(label string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}) }
	p := &pair{cert: encode("CERTIFICATE", der), key: encode("PRIVATE KEY", keyDER), ca: encode("CERTIFICATE", caDER)}
	p.leaf, err = x509.ParseCertificate(der)
	return p, err
}

// parsePair returns nil unless the three belong together and are valid now.
func parsePair(cert, key, ca []byte, now time.Time) *pair {
	keyPair, err := tls.X509KeyPair(cert, key)
	trusted, clean := bundle.Trusted(string(ca))
	if err != nil || !clean || len(trusted.Certificates()) != 1 {
		return nil
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	// A replica whose clock is behind must not take a new pair for damaged.
	at := slices.MaxFunc([]time.Time{now, keyPair.Leaf.NotBefore}, time.Time.Compare)
	if _, err := keyPair.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: at}); err != nil {
		return nil
	}
	return &pair{cert: cert, key: key, ca: ca, leaf: keyPair.Leaf}
}

// parseExternal returns an unexpired pair that someone else issued, or nil. It does not check the CA. Pods may be
// serving that pair, so cagraft replaces it by the same steps as in a renewal.
func parseExternal(cert, key, ca []byte, now time.Time) *pair {
	keyPair, err := tls.X509KeyPair(cert, key)
	if err != nil || now.After(keyPair.Leaf.NotAfter) || IsOurs(keyPair.Leaf) {
		return nil
	}
	return &pair{cert: cert, key: key, ca: ca, leaf: keyPair.Leaf}
}

// IsOurs reports whether cagraft has issued a certificate.
func IsOurs(leaf *x509.Certificate) bool { return slices.Contains(leaf.Issuer.Organization, ManagedBy) }

func split(names []string) (dnsNames []string, ips []net.IP) {
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			ips = append(ips, ip)
		} else {
			dnsNames = append(dnsNames, name)
		}
	}
	return dnsNames, ips
}

// names leaves out an IP address among the DNS names, where no client looks for it.
func (p *pair) names() []string {
	names, _ := split(p.leaf.DNSNames)
	for _, ip := range p.leaf.IPAddresses {
		names = append(names, ip.String())
	}
	slices.Sort(names)
	return names
}

// suits reports whether the pair is what issue would have been asked for.
func (p *pair) suits(want Request) bool {
	return IsOurs(p.leaf) && slices.Equal(p.names(), want.Names) && slices.Equal(p.leaf.ExtKeyUsage, want.usages()) &&
		(p.leaf.NotAfter.Sub(p.leaf.NotBefore)-backdating-want.Lifetime).Abs() <= time.Second
}
