// Package bundle turns the bytes of CA sources into one canonical set of
// certificates. It knows nothing of Kubernetes.
package bundle

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unique"

	"cagraft.dev/cagraft/internal/text"
)

const (
	// MaxSize bounds the encoded bundle.
	MaxSize = 256 << 10
	// MaxInput bounds the sources together, with their comments, in whatever encoding.
	MaxInput = 1 << 20
)

// Certificate is a parsed X.509 certificate.
type Certificate struct {
	Fingerprint         string // SHA-256, in hexadecimal
	Subject             string
	NotBefore, NotAfter time.Time
	PEM                 string
	// identity stands for the subject and the key.
	identity [sha256.Size]byte
}

func parseCertificate(der []byte) (Certificate, error) {
	parsed, err := parseX509(der)
	if err != nil {
		return Certificate{}, err
	}
	return newCertificate(parsed), nil
}

func newCertificate(c *x509.Certificate) Certificate {
	return Certificate{
		Fingerprint: Fingerprint(c),
		Subject:     NameOf(c),
		NotBefore:   c.NotBefore,
		NotAfter:    c.NotAfter,
		identity:    sha256.Sum256(slices.Concat(c.RawSubject, c.RawSubjectPublicKeyInfo)),
		PEM:         string(pem.EncodeToMemory(&pem.Block{Type: certificateLabel, Bytes: c.Raw})),
	}
}

// NameOf returns the subject of a certificate, or what else tells it apart if it has none.
func NameOf(c *x509.Certificate) string {
	return cmp.Or(c.Subject.String(), text.List(c.DNSNames), "serial number "+c.SerialNumber.String())
}

// Fingerprint returns the SHA-256 of a certificate, in hexadecimal.
func Fingerprint(c *x509.Certificate) string { return sha256Hex(c.Raw) }

// Expired reports whether the certificate has expired. A certificate that is not valid yet is accepted, because the
// next CA should be trusted before it is used.
func (c Certificate) Expired(now time.Time) bool {
	return now.After(c.NotAfter)
}

// Bundle is an immutable set of certificates. The zero value is empty.
type Bundle struct {
	certs []Certificate
	pem   string
	// shared interns pem, so that all equal bundles and slots share one copy.
	shared unique.Handle[string]
}

// New returns the set of certs, ordered by fingerprint so that equal sets
// have equal bytes.
func New(certs ...Certificate) Bundle {
	distinct := make(map[string]Certificate, len(certs))
	for _, c := range certs {
		distinct[c.Fingerprint] = c
	}
	var b Bundle
	var encoded strings.Builder
	for _, fingerprint := range slices.Sorted(maps.Keys(distinct)) {
		b.certs = append(b.certs, distinct[fingerprint])
		encoded.WriteString(distinct[fingerprint].PEM)
	}
	if b.Empty() {
		return b
	}
	b.shared = unique.Make(encoded.String())
	b.pem = b.shared.Value()
	rest := b.pem
	for i, c := range b.certs {
		b.certs[i].PEM, rest = rest[:len(c.PEM)], rest[len(c.PEM):]
	}
	return b
}

// Empty reports whether the bundle has no certificate.
func (b Bundle) Empty() bool { return len(b.certs) == 0 }

// Certificates returns the certificates in the order of PEM.
func (b Bundle) Certificates() []Certificate { return slices.Clone(b.certs) }

// Get returns the certificate with that fingerprint, or the zero value.
func (b Bundle) Get(fingerprint string) Certificate {
	i, found := slices.BinarySearchFunc(b.certs, fingerprint, func(c Certificate, f string) int { return strings.Compare(c.Fingerprint, f) })
	if !found {
		return Certificate{}
	}
	return b.certs[i]
}

// Has reports whether the certificate with that fingerprint is in the bundle.
func (b Bundle) Has(fingerprint string) bool { return b.Get(fingerprint).PEM != "" }

// HasKeyOf reports whether the bundle has that certificate, or a renewal of it with the same subject and key.
func (b Bundle) HasKeyOf(c Certificate) bool {
	return slices.ContainsFunc(b.certs, func(own Certificate) bool { return own.identity == c.identity })
}

// Includes reports whether the bundle has each certificate of another.
func (b Bundle) Includes(other Bundle) bool {
	return !slices.ContainsFunc(other.certs, func(c Certificate) bool { return !b.Has(c.Fingerprint) })
}

// With returns the bundle with as many of the further certificates as fit into limit bytes.
func (b Bundle) With(further []Certificate, limit int) Bundle {
	all, size := b.Certificates(), len(b.pem)
	for _, c := range further {
		size += len(c.PEM)
		if size <= min(limit, MaxSize) {
			all = append(all, c)
		}
	}
	return New(all...)
}

// PEM returns the value for a caBundle field.
func (b Bundle) PEM() string { return b.pem }

// Digest identifies the set.
func (b Bundle) Digest() string { return "sha256:" + sha256Hex([]byte(b.pem)) }

// NearestExpiry returns when the first certificate expires, or the zero time
// for an empty bundle.
func (b Bundle) NearestExpiry() time.Time {
	if b.Empty() {
		return time.Time{}
	}
	return slices.MinFunc(b.certs, func(x, y Certificate) int { return x.NotAfter.Compare(y.NotAfter) }).NotAfter
}

// HeldBy reports whether a caBundle value holds exactly these certificates,
// in any order or layout that the API server reads.
func (b Bundle) HeldBy(value string) bool {
	if value == b.pem {
		return true
	}
	// Compare only fingerprints. Parsing each old value would be most of the work of a rotation.
	blocks := strings.Count(value, "-----BEGIN")
	if blocks < len(b.certs) {
		return false
	}
	held := map[string]bool{}
	for der := range certificateBlocks(value) {
		fingerprint := sha256Hex(der)
		if !b.Has(fingerprint) {
			return false
		}
		held[fingerprint] = true
		blocks--
	}
	return blocks == 0 && len(held) == len(b.certs)
}

// Trusted returns the certificates that the API server would trust in a caBundle value. Unlike Parse, it accepts only
// well-formed PEM. clean is false if the value also has a block that the API server would ignore.
func Trusted(value string) (b Bundle, clean bool) {
	var certs []Certificate
	for der := range certificateBlocks(value) {
		if c, err := parseCertificate(der); err == nil {
			certs = append(certs, c)
		}
	}
	return New(certs...), len(certs) == strings.Count(value, "-----BEGIN")
}

// certificateText is a PEM block of a certificate, or a comment line as CA bundles have them.
var certificateText = regexp.MustCompile(`(?m)-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----|^#.*`)

// OnlyCertificates reports whether a value holds nothing but certificates and comments, so that overwriting it loses
// no other data. That is also true of an empty value.
func OnlyCertificates(value string) bool {
	return strings.TrimSpace(certificateText.ReplaceAllString(strings.TrimPrefix(value, "\ufeff"), "")) == ""
}

// Usable reports whether a caBundle value has any certificate, which a placeholder such as Cg== has not.
func Usable(value string) bool {
	for der := range certificateBlocks(value) {
		if _, err := parseX509(der); err == nil {
			return true
		}
	}
	return false
}

// certificateBlocks yields the DER of each block that the API server would try.
func certificateBlocks(value string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for block, rest := pem.Decode([]byte(value)); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == certificateLabel && len(block.Headers) == 0 && !yield(block.Bytes) {
				return
			}
		}
	}
}

func sha256Hex(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
