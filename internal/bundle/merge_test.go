package bundle

import (
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/tests/testcert"
)

var (
	one, two = testcert.NewCA("one"), testcert.NewCA("two")
	expired  = testcert.NewCAUntil("expired", time.Now().Add(-time.Hour))
	both     = one.PEM() + two.PEM()
)

func merge(sources ...string) (Bundle, []string, error) {
	var inputs []Input
	for i, s := range sources {
		inputs = append(inputs, Input{Name: "source " + string(rune('A'+i)), Data: []byte(s)})
	}
	return Merge(inputs, time.Now())
}

func of(certs ...testcert.Cert) Bundle {
	var parsed []Certificate
	for _, c := range certs {
		parsed = append(parsed, newCertificate(c.Certificate))
	}
	return New(parsed...)
}

func b64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func toUTF16(s string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + s)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func forms() map[string]string {
	return map[string]string{
		"clean":                 both,
		"other order":           two.PEM() + one.PEM(),
		"duplicates":            both + one.PEM(),
		"CRLF":                  strings.ReplaceAll(both, "\n", "\r\n"),
		"CR":                    strings.ReplaceAll(both, "\n", "\r"),
		"BOM":                   "\uFEFF" + both,
		"a BOM before each":     "\uFEFF" + one.PEM() + "\uFEFF" + two.PEM(),
		"UTF-16LE":              toUTF16(both, binary.LittleEndian),
		"UTF-16BE":              toUTF16(both, binary.BigEndian),
		"indented":              "    " + strings.ReplaceAll(both, "\n", "\n\t  "),
		"folded by YAML":        strings.ReplaceAll(both, "\n", " "),
		"text around":           "subject=CN = one\n----------\n" + one.PEM() + "# Zürich \xff\n" + two.PEM() + "the end\n-----\n",
		"text like a boundary":  "subject=CN = FRONT-END CA\n# CORP-CERTIFICATE-AUTHORITY\n" + both,
		"no final newline":      strings.TrimSpace(both),
		"joined on one line":    strings.TrimSpace(one.PEM()) + two.PEM(),
		"DER":                   string(one.Raw) + string(two.Raw),
		"base64 once too often": b64(both),
		"the same, wrapped":     b64(both)[:76] + "\n" + b64(both)[76:] + "\n",
		"base64 of DER":         b64(string(one.Raw) + string(two.Raw)),
	}
}

func TestEveryFormGivesTheSameBundle(t *testing.T) {
	for name, source := range forms() {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			got, warnings, err := merge(source)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(warnings).To(BeEmpty())
			g.Expect(got.PEM()).To(Equal(of(one, two).PEM()))
			g.Expect(got.PEM()).To(BeElementOf(both, two.PEM()+one.PEM()))
		})
	}
}

func TestWhatIsLeftOutGivesAWarning(t *testing.T) {
	leaf := testcert.SelfSigned("webhook")
	for name, test := range map[string]struct {
		sources []string
		want    Bundle
		warning string
	}{
		"a self-signed certificate that is no CA": {[]string{leaf.PEM()}, of(leaf), ""},
		"a private key":                  {[]string{one.KeyPEM() + one.PEM()}, of(one), "source A also holds a private key"},
		"a key with its parameters":      {[]string{block("EC PARAMETERS") + block("EC PRIVATE KEY") + one.PEM()}, of(one), "private key"},
		"expired in the same source":     {[]string{expired.PEM() + one.PEM()}, of(one), `source A holds 1 expired certificate ("CN=expired"`},
		"expired in a source of its own": {[]string{one.PEM(), expired.PEM()}, of(one), "source B holds 1 expired certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			got, warnings, err := merge(test.sources...)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(got.PEM()).To(Equal(test.want.PEM()))
			if test.warning == "" {
				g.Expect(warnings).To(BeEmpty())
			} else {
				g.Expect(warnings).To(ConsistOf(ContainSubstring(test.warning)))
			}
		})
	}
}

func block(label string) string {
	return "-----BEGIN " + label + "-----\nc2VjcmV0\n-----END " + label + "-----\n"
}

func TestBadSourcesAreRefused(t *testing.T) {
	lines := strings.SplitAfter(two.PEM(), "\n")
	for name, test := range map[string]struct{ source, cause string }{
		"nothing":               {"", "it is empty"},
		"white space":           {"\uFEFF \r\n", "it is empty"},
		"a placeholder":         {"Cg==", "text without a certificate"},
		"text":                  {"secret words", "text without a certificate"},
		"only a key":            {one.KeyPEM(), "no certificate"},
		"no END line":           {one.PEM() + strings.Join(lines[:3], ""), "cut short"},
		"no BEGIN line":         {strings.Join(lines[3:], "") + one.PEM(), "cut short"},
		"two cut blocks":        {strings.Repeat(strings.Join(lines[:3], ""), 2) + one.PEM(), "cut short"},
		"damaged boundaries":    {one.PEM() + strings.ReplaceAll(two.PEM(), "-----", "----"), "damaged"},
		"a line missing":        {one.PEM() + lines[0] + strings.Join(lines[2:], ""), "block 2 is no well-formed X.509"},
		"not base64":            {strings.Replace(both, "M", "!", 1), "block 1 is not valid base64"},
		"a key in disguise":     {strings.ReplaceAll(one.KeyPEM(), "PRIVATE KEY", "CERTIFICATE"), "no well-formed X.509"},
		"junk as PKCS #7":       {one.PEM() + block("PKCS7"), "block 2 is no well-formed"},
		"a request":             {block("CERTIFICATE REQUEST"), "certificate request"},
		"an unknown label":      {block("SECRET") + one.PEM(), "block 1 is not a certificate"},
		"a key store":           {"\xfe\xed\xfe\xed\x00\x00\x00\x02", "Java key stores"},
		"PEM, then DER":         {one.PEM() + string(two.Raw), "outside its PEM blocks"},
		"PEM, then base64":      {one.PEM() + b64(two.PEM()), "outside its PEM blocks"},
		"a block without lines": {one.PEM() + strings.Join(lines[1:len(lines)-2], ""), "outside its PEM blocks"},
		"cut DER":               {string(one.Raw[:200]), "no whole DER certificate"},
		"too large":             {strings.Repeat(" ", MaxInput), "more than 1024 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			got, _, err := merge(two.PEM(), test.source)
			g.Expect(err).To(MatchError(And(HavePrefix("source B"), ContainSubstring(test.cause))))
			g.Expect(strings.ToLower(err.Error())).NotTo(ContainSubstring("secret"), "an error quotes nothing")
			g.Expect(got.Empty()).To(BeTrue())
		})
	}
}

func TestOnlyExpiredCertificatesAreRefused(t *testing.T) {
	_, _, err := merge(expired.PEM(), expired.PEM())
	NewWithT(t).Expect(err).To(MatchError(MatchRegexp("no source has a valid certificate: source A .* source B .*renew")))
}

func TestTheLimitHoldsForTheEncodedBundle(t *testing.T) {
	var der strings.Builder
	for der.Len() < MaxSize*7/8 {
		der.Write(testcert.NewCA("ca").Raw)
	}
	_, _, err := merge(der.String())
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("the limit is 256 KiB")))
}

func TestACutAnywhereInABlockIsNoticed(t *testing.T) {
	g := NewWithT(t)
	second := strings.TrimSpace(two.PEM())
	for length := len("-----B"); length < len(second); length++ {
		_, _, err := merge(one.PEM() + second[:length])
		g.Expect(err).To(HaveOccurred(), "cut after %d bytes", length)
	}
}

func TestOrderAndGroupingDoNotMatter(t *testing.T) {
	g := NewWithT(t)
	random := rand.New(rand.NewPCG(1, 2))
	certs := []testcert.Cert{one, two, testcert.NewCA("three"), testcert.NewCA("four")}
	for range 100 {
		picks := append(slices.Clone(certs), certs[random.IntN(len(certs))])
		random.Shuffle(len(picks), func(i, j int) { picks[i], picks[j] = picks[j], picks[i] })
		sources := []string{""}
		for i, c := range picks {
			if i > 0 && random.IntN(2) == 0 {
				sources = append(sources, "")
			}
			sources[len(sources)-1] += c.PEM()
		}
		got, _, err := merge(sources...)
		g.Expect(got.Digest(), err).To(Equal(of(certs...).Digest()))
	}
}

func TestHeldBy(t *testing.T) {
	for name, test := range map[string]struct {
		value string
		held  bool
	}{
		"another order, with text": {"# x\n" + two.PEM() + one.PEM() + two.PEM(), true},
		"CRLF":                     {strings.ReplaceAll(both, "\n", "\r\n"), true},
		"one short":                {one.PEM(), false},
		"one of them twice":        {one.PEM() + one.PEM(), false},
		"one more":                 {both + expired.PEM(), false},
		"with a key":               {both + one.KeyPEM(), false},
		"with a cut block":         {both + one.PEM()[:100], false},
		"DER":                      {forms()["DER"], false},
		"indented":                 {forms()["indented"], false},
		"empty":                    {"", false},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(of(one, two).HeldBy(test.value)).To(Equal(test.held)) })
	}
}
