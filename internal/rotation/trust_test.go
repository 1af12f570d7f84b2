package rotation

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/bundle"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// fake is a certificate of which only the name, size and end matter.
func fake(name string, size int, life time.Duration) bundle.Certificate {
	return bundle.Certificate{Fingerprint: name, NotAfter: epoch.Add(life), PEM: name + strings.Repeat(".", size-len(name))}
}

func names(b bundle.Bundle) (all string) {
	for _, c := range b.Certificates() {
		all += c.Fingerprint
	}
	return all
}

func TestRotate(t *testing.T) {
	g := NewWithT(t)
	a, b, brief := fake("a", 9, 99*time.Hour), fake("b", 9, 99*time.Hour), fake("c", 9, 30*time.Minute)
	at := func(trust Trust, overlap, elapsed time.Duration) string {
		return names(trust.Rotate(trust.Current, overlap, nil, epoch.Add(elapsed)).Bundle())
	}
	rotated := Trust{Current: bundle.New(a, brief)}.Rotate(bundle.New(b), time.Hour, nil, epoch)

	g.Expect(at(rotated, time.Hour, 0)).To(Equal("abc"))
	g.Expect(at(rotated, time.Hour, 30*time.Minute)).To(Equal("ab"), "expiry comes first")
	g.Expect(at(rotated, time.Hour, time.Hour-1)).To(Equal("ab"))
	g.Expect(at(rotated, time.Hour, time.Hour)).To(Equal("b"))
	g.Expect(at(rotated, time.Minute, time.Minute)).To(Equal("b"), "a lower overlap acts at once")
	g.Expect(names(Trust{Current: bundle.New(a)}.Rotate(bundle.New(b), 0, nil, epoch.Add(1)).Bundle())).To(Equal("b"))
}

func TestTheOldestGiveWayToTheLimit(t *testing.T) {
	var trust Trust
	for i, name := range []string{"a", "b", "c", "d"} {
		trust = trust.Rotate(bundle.New(fake(name, bundle.MaxSize/3, 99*time.Hour)), time.Hour, nil, epoch.Add(time.Duration(i)*time.Second))
	}
	g := NewWithT(t)
	g.Expect(names(trust.Bundle())).To(Equal("bcd"))
	g.Expect(names(trust.Rotate(bundle.New(fake("e", bundle.MaxSize, 99*time.Hour)), time.Hour, nil, epoch).Bundle())).To(Equal("e"))
}

// The model knows only when each certificate was last taken from the sources.
func TestRotateAgreesWithAModel(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(9, 10))
	for range 200 {
		var pool []bundle.Certificate
		for name := range strings.SplitSeq("abcdef", "") {
			pool = append(pool, fake(name, 9, time.Duration(random.IntN(2000))*time.Second))
		}
		overlap := time.Duration(random.IntN(4)) * time.Minute
		var trust Trust
		now, left := epoch, map[string]time.Time{}
		for range 40 {
			now = now.Add(time.Duration(random.IntN(60)) * time.Second)
			current := bundle.New(slices.DeleteFunc(slices.Clone(pool), func(bundle.Certificate) bool { return random.IntN(4) > 0 })...)
			want := current.Certificates()
			for _, c := range pool {
				if trust.Current.Has(c.Fingerprint) {
					left[c.Fingerprint] = now
				}
				if at, ok := left[c.Fingerprint]; ok && now.Sub(at) < overlap && now.Before(c.NotAfter) {
					want = append(want, c)
				}
			}

			trust = trust.Rotate(current, overlap, nil, now)

			g.Expect(names(trust.Bundle())).To(Equal(names(bundle.New(want...))))
			g.Expect(trust.Rotate(current, overlap, nil, now)).To(Equal(trust), "a second pass changes nothing")
		}
	}
}
