package deadline

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheZeroTimeStandsForNever(t *testing.T) {
	g := NewWithT(t)
	never, first, second := time.Time{}, time.Unix(1, 0), time.Unix(2, 0)

	g.Expect(Earliest(second, never, first)).To(Equal(first))
	g.Expect(Earliest(never)).To(BeZero())
	g.Expect(Next(first, first, never, second)).To(Equal(second))
	g.Expect(Next(second, first, second)).To(BeZero())
}
