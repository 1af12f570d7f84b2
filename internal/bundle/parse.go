package bundle

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// No error of this file quotes its input, which may be a secret.

const (
	certificateLabel = "CERTIFICATE"
	trustedLabel     = "TRUSTED CERTIFICATE"
	derSequence      = "\x30\x82" // how a certificate begins
)

var (
	// boundary matches a BEGIN or END marker anywhere in a line. encoding/pem looks only at the start of a line, and so
	// silently skips an indented, joined or damaged block.
	boundary = regexp.MustCompile(`-----(BEGIN|END) ([A-Z0-9 #.]{1,40})-----`)
	// brokenBoundary finds the remains of a marker that was cut or mistyped.
	brokenBoundary = regexp.MustCompile(`--(BEGIN|END) [A-Z]|CERTIFICATE--|(BEGIN|END) CERTIFICATE-|-----(B|BE|BEG|BEGI|BEGIN)\s*$`)
	// encodedBlock finds PEM, DER or BER PKCS #7 in base64.
	encodedBlock = regexp.MustCompile(`LS0tLS1CRUdJT|MII[A-Za-z0-9+/]{60}|MIAGCSqGSIb3DQEH`)

	errBoundary = errors.New("a PEM block is cut short or has a damaged BEGIN or END line; copy the whole file again")
)

// readable are the PEM labels of certificates.
var readable = []string{certificateLabel, trustedLabel, "X509 CERTIFICATE", "PKCS7", "PKCS #7 SIGNED DATA", "CMS", "CERTIFICATE CHAIN"}

// unreadable has the remedy for each PEM label that is a likely mistake.
var unreadable = map[string]string{
	"CERTIFICATE REQUEST": "a certificate request; supply the certificate that was issued for it",
	"PUBLIC KEY":          "a bare public key; supply the certificate",
	"X509 CRL":            "a revocation list; remove it",
}

// Parsed is what one source holds.
type Parsed struct {
	Certificates []Certificate
	PrivateKey   bool // one was passed over
	// LeftOut describes each kind of certificate that was skipped.
	LeftOut []string
}

func (p *Parsed) leaveOut(what string) {
	if !slices.Contains(p.LeftOut, what) {
		p.LeftOut = append(p.LeftOut, what)
	}
}

// Parse reads certificates and PKCS #7, in PEM or binary, or in either encoded
// once more with base64. It returns at least one certificate, or an error.
func Parse(data []byte) (Parsed, error) {
	if boundary.Match(data) && bytes.Contains(data, []byte("-\x00-\x00-\x00")) {
		return Parsed{}, errors.New("it mixes UTF-16 with other text, as PowerShell's >> does; convert each part to UTF-8, and join them again")
	}
	parsed, err := parse(withoutBOM(data))
	switch {
	case err != nil:
		return Parsed{}, err
	case len(parsed.Certificates) > 0:
		return parsed, nil
	case len(parsed.LeftOut) > 0:
		return Parsed{}, fmt.Errorf("it holds only %s; supply another CA", parsed.LeftOut[0])
	}
	return Parsed{}, errors.New("it holds key material but no certificate; name the key that has the CA certificate")
}

func parse(data []byte) (Parsed, error) {
	if decoded, err := decodeBase64(string(data)); err == nil && len(decoded) > 0 {
		if inner := withoutBOM(decoded); boundary.Match(inner) || isBinary(inner) {
			data = inner
		}
	}
	// Binary goes first, since a certificate's own fields may look like PEM.
	var binary Parsed
	if binary.addBinary(data) == nil {
		return binary, nil
	}
	switch {
	case boundary.Match(data) || brokenBoundary.Match(data):
		return parsePEM(string(data))
	case withoutSpace(string(data)) == "":
		return Parsed{}, errors.New("it is empty; put the CA certificate there as PEM")
	case !utf8.Valid(data):
		return Parsed{}, errors.New("it is binary data that holds no whole DER certificate or PKCS #7 file; convert PKCS #12 and Java key stores to PEM")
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
		return Parsed{}, errors.New("it has DER or base64 outside its PEM blocks; convert that data to PEM too, or remove it")
	}
	return parsed, nil
}

func (p *Parsed) add(label, body string) error {
	switch {
	case slices.Contains(readable, label):
		data, err := decodeBase64(body)
		switch {
		case err != nil:
			return errors.New("not valid base64; copy the whole file again")
		case label == trustedLabel:
			return p.addTrusted(data)
		}
		return p.addBinary(data)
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

func isBinary(data []byte) bool { return new(Parsed).addBinary(data) == nil }

func decodeBase64(s string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(withoutSpace(s), "="))
}

func withoutSpace(s string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(s, "\uFEFF", "")), "")
}

// withoutBOM also converts UTF-16, which PowerShell's redirection writes.
func withoutBOM(data []byte) []byte {
	converted, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what it cannot decode
	return converted
}
