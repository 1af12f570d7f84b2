package bundle

import (
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzParse(f *testing.F) {
	for _, form := range forms() {
		f.Add([]byte(form))
	}
	for _, form := range foreignForms(f) {
		f.Add([]byte(form))
	}
	f.Add([]byte(fixture(f, "negative.pem") + fixture(f, "second-mail.pem") + both))
	f.Add([]byte(one.KeyPEM() + both))
	f.Add([]byte(block("PKCS7") + both[:300]))

	f.Fuzz(func(t *testing.T, data []byte) {
		g := NewWithT(t)
		parsed, err := Parse(data)
		if err != nil {
			g.Expect(err.Error()).To(MatchRegexp(`^[ -~]{1,160}$`), "an error is fixed text")
			return
		}
		b := New(parsed.Certificates...)
		g.Expect(b.Empty()).To(BeFalse())

		trusted, clean := Trusted(b.PEM())
		g.Expect(clean).To(BeTrue())
		g.Expect(trusted.PEM()).To(Equal(b.PEM()), "the API server reads all of it")

		// No certificate that a strict reader finds in text may be lost.
		if strict, _ := Trusted(string(data)); !isBinary(withoutBOM(data)) {
			g.Expect(b.Certificates()).To(ContainElements(strict.Certificates()))
		}
	})
}
