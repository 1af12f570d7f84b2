package bundle

import (
	"bytes"
	"encoding/asn1"
	"errors"
	"slices"
	"strings"

	"github.com/smallstep/pkcs7"
)

// The PKCS #7 library has no limits of its own. It recurses, and it searches the rest of its input for each item of a
// value of indefinite length. These limits are far above what any real file needs.
const (
	maxDepth           = 32
	maxIndefiniteItems = 1024
)

var errMalformed = errors.New("no well-formed X.509 certificate or PKCS #7; check it with 'openssl x509 -text', and replace or remove it")

// refusals are the errors with which Go rejects a well-formed certificate that other software accepts. The API server
// ignores such a certificate.
var refusals = []string{
	"x509: negative serial number",
	"x509: unsupported elliptic curve",
	"x509: invalid ECDSA parameters",
	"x509: RSA key missing NULL parameters",
	"x509: certificate contains duplicate extension",
	"x509: authority key identifier incorrectly marked critical",
	"x509: subject key identifier incorrectly marked critical",
	"x509: authority info access incorrectly marked critical",
}

// addBinary takes certificates and PKCS #7, one after another. Windows labels both as CERTIFICATE.
func (p *Parsed) addBinary(data []byte) error {
	for {
		length := valueLength(data)
		if length == 0 {
			return errMalformed
		}
		wellFormed := p.addCertificate(data[:length]) || p.addPKCS7(data[:length])
		if !wellFormed {
			return errMalformed
		}
		data = data[length:]
		if len(data) == 0 {
			return nil
		}
	}
}

func (p *Parsed) addCertificate(der []byte) (whole bool) {
	c, err := parseX509(der)
	if err == nil {
		p.Certificates = append(p.Certificates, newCertificate(c))
		return true
	}
	i := slices.IndexFunc(refusals, func(reason string) bool { return strings.HasPrefix(err.Error(), reason) })
	if i >= 0 {
		p.leaveOut("a certificate that the API server cannot use (" + refusals[i] + ")")
	}
	return i >= 0
}

func (p *Parsed) addPKCS7(ber []byte) (whole bool) {
	signed, err := pkcs7.Parse(ber)
	if err != nil {
		return false
	}
	for _, c := range signed.Certificates {
		p.Certificates = append(p.Certificates, newCertificate(c))
	}
	return len(signed.Certificates) > 0
}

// The purposes under which OpenSSL trusts a certificate for servers.
var (
	serverAuth = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	anyPurpose = asn1.ObjectIdentifier{2, 5, 29, 37, 0}
)

// addTrusted takes a certificate that OpenSSL's trust settings may follow.
func (p *Parsed) addTrusted(data []byte) error {
	length := valueLength(data)
	var settings struct {
		Trust  []asn1.ObjectIdentifier `asn1:"optional"`
		Reject []asn1.ObjectIdentifier `asn1:"optional,tag:0"`
	}
	if length < len(data) {
		if rest, err := asn1.Unmarshal(data[length:], &settings); length == 0 || err != nil || len(rest) > 0 {
			return errMalformed
		}
	}
	forServers := func(purpose asn1.ObjectIdentifier) bool {
		return purpose.Equal(serverAuth) || purpose.Equal(anyPurpose)
	}
	rejected := slices.ContainsFunc(settings.Reject, forServers)
	onlyForOtherPurposes := settings.Trust != nil && !slices.ContainsFunc(settings.Trust, forServers)
	if rejected || onlyForOtherPurposes {
		p.leaveOut("a certificate that is marked as not to be trusted for servers")
		p = &Parsed{} // it must be whole all the same
	}
	if !p.addCertificate(data[:length]) {
		return errMalformed
	}
	return nil
}

// valueLength returns the length of the BER value at the start of data, or 0 if the value is cut short or nested too
// deeply. The PKCS #7 library would silently drop whatever follows the value.
func valueLength(data []byte) int { return new(berScanner).length(data, 0) }

type berScanner struct{ indefiniteItems int }

func (s *berScanner) length(data []byte, depth int) int {
	const constructed, longForm, highTag = 0x20, 0x80, 0x1f
	if len(data) < 2 || depth > maxDepth {
		return 0
	}
	// Where the PKCS #7 library expects an item, it reads an end marker as one. It would then nest deeper than this scanner counts.
	if tag := data[0]; tag&highTag == highTag || tag == 0 {
		return 0
	}
	start, end, indefinite := 2, 2+int(data[1]), data[1] == longForm
	if indefinite {
		end = len(data)
	} else if data[1] > longForm {
		start += int(data[1] - longForm)
		if start > min(len(data), 5) {
			return 0
		}
		end = 0
		for _, digit := range data[2:start] {
			end = end<<8 | int(digit)
		}
		end += start
	}
	if end > len(data) {
		return 0
	}
	for data[0]&constructed != 0 && start < end {
		atEndMarker := start > 2 && bytes.HasPrefix(data[start:end], []byte{0, 0})
		if indefinite && atEndMarker {
			return start + 2
		}
		if indefinite {
			s.indefiniteItems++
		}
		length := s.length(data[start:end], depth+1)
		if length == 0 || s.indefiniteItems > maxIndefiniteItems {
			return 0
		}
		start += length
	}
	if indefinite {
		return 0
	}
	return end
}
