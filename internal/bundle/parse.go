package bundle

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// No error of this file quotes its input, which may be a secret.

const (
	certificateLabel = "CERTIFICATE"
	derSequence      = "\x30\x82" // how a certificate begins
)

var (
	// boundary is not tied to the start of a line: encoding/pem is, and passes
	// in silence over an indented, joined or damaged block.
	boundary = regexp.MustCompile(`-----(BEGIN|END) ([A-Z0-9 #.]{1,40})-----`)
	// brokenBoundary finds what is left of one that was cut or mistyped.
	brokenBoundary = regexp.MustCompile(`--(BEGIN|END) [A-Z]|CERTIFICATE--|(BEGIN|END) CERTIFICATE-|-----(B|BE|BEG|BEGI|BEGIN)\s*$`)
	// encodedBlock finds PEM or DER in base64.
	encodedBlock = regexp.MustCompile(`LS0tLS1CRUdJT|MII[A-Za-z0-9+/]{60}`)

	errBoundary = errors.New("a PEM block is cut short or has a damaged BEGIN or END line; copy the whole file again")
)

// unreadable has the remedy for each PEM label that is a likely mistake.
var unreadable = map[string]string{
	"PKCS7":               "PKCS #7; convert it with 'openssl pkcs7 -print_certs'",
	"TRUSTED CERTIFICATE": "in OpenSSL's trusted format; convert it with 'openssl x509'",
	"CERTIFICATE REQUEST": "a certificate request; supply the certificate that was issued for it",
	"PUBLIC KEY":          "a bare public key; supply the certificate",
	"X509 CRL":            "a revocation list; remove it",
}

// Parsed is what one source holds.
type Parsed struct {
	Certificates []Certificate
	PrivateKey   bool // one was passed over
}

// Parse reads certificates in PEM or DER, or in either encoded once more with
// base64. It returns at least one, or an error.
func Parse(data []byte) (Parsed, error) {
	data = decodeUTF16(data)
	if decoded, err := decodeBase64(string(data)); err == nil && len(decoded) > 0 {
		if inner := decodeUTF16(decoded); boundary.Match(inner) || isDER(inner) {
			data = inner
		}
	}
	// DER goes first, since a certificate's own fields may look like PEM.
	if certs, err := x509.ParseCertificates(data); err == nil && len(certs) > 0 {
		var parsed Parsed
		for _, c := range certs {
			parsed.Certificates = append(parsed.Certificates, newCertificate(c))
		}
		return parsed, nil
	}
	switch {
	case boundary.Match(data) || brokenBoundary.Match(data):
		return parsePEM(string(data))
	case withoutSpace(string(data)) == "":
		return Parsed{}, errors.New("it is empty; put the CA certificate there as PEM")
	case !utf8.Valid(data):
		return Parsed{}, errors.New("it is binary but no whole DER certificate; convert PKCS #7, PKCS #12 and Java key stores to PEM")
	default:
		return Parsed{}, errors.New("it is text without a certificate; put the CA certificate there as PEM")
	}
}

func parsePEM(text string) (Parsed, error) {
	marks := boundary.FindAllStringSubmatchIndex(text, -1)
	if len(marks)%2 != 0 || brokenBoundary.MatchString(boundary.ReplaceAllString(text, "\n")) {
		return Parsed{}, errBoundary
	}
	var parsed Parsed
	var around []string
	done := 0
	for i := 0; i < len(marks); i += 2 {
		begin, end := marks[i], marks[i+1]
		label := text[begin[4]:begin[5]]
		if text[begin[2]:begin[3]] != "BEGIN" || text[end[2]:end[5]] != "END "+label {
			return Parsed{}, errBoundary
		}
		if err := parsed.add(label, text[begin[1]:end[0]]); err != nil {
			return Parsed{}, fmt.Errorf("PEM block %d is %w", i/2+1, err)
		}
		around, done = append(around, text[done:begin[0]]), end[1]
	}
	// Text around the blocks is passed over, but a further certificate must not be.
	if rest := strings.Join(append(around, text[done:]), "\n"); strings.Contains(rest, derSequence) || encodedBlock.MatchString(rest) {
		return Parsed{}, errors.New("it has DER or base64 outside its PEM blocks; convert that to PEM too, or remove it")
	}
	if len(parsed.Certificates) == 0 {
		return Parsed{}, errors.New("it holds key material but no certificate; name the key that has the CA certificate")
	}
	return parsed, nil
}

func (p *Parsed) add(label, body string) error {
	switch {
	case label == certificateLabel || label == "X509 CERTIFICATE":
		der, err := decodeBase64(body)
		if err != nil {
			return errors.New("not valid base64; copy the whole file again")
		}
		c, err := parseCertificate(der)
		if err != nil {
			return errors.New("no well-formed X.509 certificate; check it with 'openssl x509 -text', and replace or remove it")
		}
		p.Certificates = append(p.Certificates, c)
	case strings.HasSuffix(label, "PRIVATE KEY"):
		p.PrivateKey = true
	case strings.HasSuffix(label, " PARAMETERS"): // OpenSSL writes these beside keys
	case unreadable[label] != "":
		return errors.New(unreadable[label])
	default:
		return errors.New("not a certificate; remove it")
	}
	return nil
}

func isDER(data []byte) bool {
	_, err := x509.ParseCertificates(data)
	return err == nil
}

func decodeBase64(s string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(withoutSpace(s), "="))
}

func withoutSpace(s string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(s, "\uFEFF", "")), "")
}

// decodeUTF16 converts what PowerShell's redirection writes, and returns any
// other input as it is.
func decodeUTF16(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		order = binary.BigEndian
	default:
		return data
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}
