package selector

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAWildcardMatchesAsItsRegularExpression(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(9, 10))
	word := func(alphabet string) string {
		letters := make([]byte, random.IntN(7))
		for i := range letters {
			letters[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(letters)
	}
	matches := 0
	for range 5000 {
		pattern, name := word("aa.**"), word("aa.")
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(name)
		g.Expect(MatchWildcard(pattern, name)).To(Equal(want), "%q against %q", pattern, name)
		if want {
			matches++
		}
	}
	g.Expect(matches).To(BeNumerically("~", 2500, 2000))
}

func BenchmarkMatchWildcard(b *testing.B) {
	pattern, name := strings.Repeat("*a", 120)+"*", strings.Repeat("ab", 119)
	for b.Loop() {
		MatchWildcard(pattern, name)
	}
}
