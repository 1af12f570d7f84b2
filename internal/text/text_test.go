package text

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestLine(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Line("it's Zürich", 99)).To(Equal("it's Zürich"))
	g.Expect(Line("a\n\tb\x1b[2J\u202e", 99)).To(Equal(`a\n\tb\x1b[2J\u202e`))
	g.Expect(Line("\xff", 99)).To(Equal("\uFFFD"))
	g.Expect(Line("12345678", 8)).To(Equal("12345678"))
	g.Expect(Line("123456789", 8)).To(Equal("12345..."))
	g.Expect(Line("üüüüü", 8)).To(Equal("üü..."))
}

func TestList(t *testing.T) {
	NewWithT(t).Expect(List([]string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"})).To(Equal("a, b, c, d, e, f, g, h and 2 more"))
}
