package bundle

import (
	"crypto/x509"
	"os"
	"strings"
	"sync/atomic"
)

// lenient is process-wide, as a GODEBUG setting is.
var lenient atomic.Bool

// nonCritical are the extensions that Go refuses if they are marked critical, as DER:
// the authority's key identifier, the subject's, and the authority's information access.
var nonCritical = []string{"\x06\x03\x55\x1d\x23", "\x06\x03\x55\x1d\x0e", "\x06\x08\x2b\x06\x01\x05\x05\x07\x01\x01"}

// TakeNegativeSerials makes this process accept certificates with a negative serial number, as Go did by default before 1.23.
func TakeNegativeSerials() error {
	return os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",x509negativeserial=1")
}

// TakeCriticalExtensions makes this process accept CAs that mark one of the nonCritical extensions as critical, as Go
// did before 1.23.
func TakeCriticalExtensions() { lenient.Store(true) }

func parseX509(der []byte) (*x509.Certificate, error) {
	parsed, err := x509.ParseCertificate(der)
	if err == nil || !lenient.Load() {
		return parsed, err
	}
	// No GODEBUG setting accepts these extensions, so parse a copy in which they are not critical. That breaks the
	// signature, but nobody verifies the signature of a root.
	const critical, notCritical = "\x01\x01\xff", "\x01\x01\x00"
	mended := string(der)
	for _, id := range nonCritical {
		mended = strings.ReplaceAll(mended, id+critical, id+notCritical)
	}
	parsed, err = x509.ParseCertificate([]byte(mended))
	if err != nil {
		return nil, err
	}
	parsed.Raw = der
	return parsed, nil
}

// Pool returns the roots that the API server makes of caBundle values. It is never
// nil, which would stand for the system's roots.
func Pool(values ...string) *x509.CertPool {
	roots := x509.NewCertPool()
	for _, value := range values {
		for der := range certificateBlocks(value) {
			if c, err := parseX509(der); err == nil {
				roots.AddCert(c)
			}
		}
	}
	return roots
}
