package bundle

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/tests/testcert"
)

func fixture(tb testing.TB, name string) string {
	tb.Helper()
	content, err := os.ReadFile("testdata/" + name)
	NewWithT(tb).Expect(err).NotTo(HaveOccurred())
	return string(content)
}

func armoured(label, content string) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: []byte(content)}))
}

func unarmoured(text string) string {
	block, _ := pem.Decode([]byte(text))
	return string(block.Bytes)
}

// foreignForms all hold the fixtures first and second.
func foreignForms(tb testing.TB) map[string]string {
	tb.Helper()
	p7b, first := fixture(tb, "both.p7b"), fixture(tb, "first.pem")
	return map[string]string{
		"PKCS #7 in DER":           p7b,
		"in BER":                   fixture(tb, "both-ber.p7b"),
		"in PEM":                   armoured("PKCS7", p7b),
		"as CMS":                   armoured("CMS", fixture(tb, "both-ber.p7b")),
		"as Windows labels it":     strings.ReplaceAll(armoured("CERTIFICATE", p7b), "\n", "\r\n"),
		"as Java labels it":        armoured("PKCS #7 SIGNED DATA", p7b),
		"in bare base64":           b64(p7b),
		"in UTF-16":                toUTF16(armoured("PKCS7", p7b), binary.LittleEndian),
		"after a DER certificate":  unarmoured(first) + p7b,
		"trusted without settings": first + fixture(tb, "second-plain.pem"),
		"trusted for servers":      first + fixture(tb, "second-servers.pem"),
		"trusted for anything":     first + fixture(tb, "second-anything.pem"),
	}
}

func TestEveryForeignFormGivesTheSameBundle(t *testing.T) {
	want, _ := Trusted(fixture(t, "first.pem") + fixture(t, "second.pem"))
	for name, source := range foreignForms(t) {
		got, warnings, err := merge(source)
		NewWithT(t).Expect(got.PEM(), warnings, err).To(Equal(want.PEM()), name)
	}
}

func TestAWholeCertificateThatIsNoUseIsLeftOut(t *testing.T) {
	for name, reason := range map[string]string{
		"negative.pem": "x509: negative serial number", "brainpool.pem": "x509: unsupported elliptic curve",
		"second-mail.pem": "not to be trusted for servers", "second-rejected.pem": "not to be trusted for servers",
	} {
		t.Run(name, func(t *testing.T) {
			g, unusable := NewWithT(t), fixture(t, name)
			got, warnings, err := merge(unusable + one.PEM() + unusable)
			g.Expect(got.PEM(), err).To(Equal(one.PEM()))
			g.Expect(warnings).To(ConsistOf(ContainSubstring(reason)))

			_, _, err = merge(unusable)
			g.Expect(err).To(MatchError(ContainSubstring(reason)))
			lines := strings.SplitAfter(unusable, "\n")
			_, _, err = merge(one.PEM() + strings.Join(lines[:3], "") + strings.Join(lines[4:], ""))
			g.Expect(err).To(MatchError(ContainSubstring("no well-formed")))
		})
	}
}

func TestNothingAroundPKCS7IsLost(t *testing.T) {
	g := NewWithT(t)
	for _, p7b := range []string{fixture(t, "both.p7b"), fixture(t, "both-ber.p7b")} {
		got, _, err := merge(p7b + string(one.Raw))
		g.Expect(got.Certificates(), err).To(HaveLen(3))
		for length := 1; length < len(p7b); length++ {
			g.Expect(Parse([]byte(p7b[:length]))).Error().To(HaveOccurred(), "cut after %d bytes", length)
		}
	}
	for _, mixed := range []string{
		one.PEM() + base64.StdEncoding.EncodeToString([]byte(fixture(t, "both-ber.p7b"))),
		one.PEM() + toUTF16(fixture(t, "first.pem"), binary.LittleEndian),
		toUTF16(fixture(t, "first.pem"), binary.BigEndian) + one.PEM(),
	} {
		g.Expect(Parse([]byte(mixed))).Error().To(MatchError(ContainSubstring("convert")))
	}
}

func TestCostlyBERNeverReachesTheReaderOfPKCS7(t *testing.T) {
	const begin, end = "\x30\x80", "\x00\x00"
	for name, ber := range map[string]string{
		"deep":                strings.Repeat(begin, 100) + "\x05\x00" + strings.Repeat(end, 100),
		"deep by empty items": begin + strings.Repeat(begin+end, 100) + end,
		"wide":                begin + strings.Repeat("\x05\x00", 2000) + end,
	} {
		NewWithT(t).Expect(valueLength([]byte(ber))).To(BeZero(), name)
	}
}

func TestCommentsDoNotCountAgainstTheLimitOfABundle(t *testing.T) {
	var file strings.Builder
	for file.Len() < 299_000 {
		file.WriteString("# " + strings.Repeat("x", 170) + "\n" + testcert.NewCA("ca").PEM())
	}
	for _, form := range []string{file.String(), toUTF16(file.String(), binary.LittleEndian)} {
		got, _, err := merge(form)
		NewWithT(t).Expect(len(got.PEM()), err).To(BeNumerically("~", 226_000, 10_000))
	}
}
