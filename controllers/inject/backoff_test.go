package inject

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

func TestTheBackoffDoublesUpToTheLimitOfItsKind(t *testing.T) {
	g, b, ref := NewWithT(t), NewBackoff(time.Second, 30*time.Second, time.Hour), target.Ref{Kind: target.CRD, Name: "a"}
	refused, outage := apierrors.NewBadRequest("no"), apierrors.NewServiceUnavailable("later")
	g.Expect(b.delay(ref, outage)).To(Equal(time.Second))
	g.Expect(b.delay(ref, outage)).To(Equal(2 * time.Second))
	for range 100 {
		b.delay(ref, outage)
	}
	b.settle(ref, map[state.Key]state.Write{{}: {Failure: state.Failure{Err: outage}}})
	g.Expect(b.delay(ref, outage)).To(Equal(30 * time.Second))
	g.Expect(b.delay(ref, refused)).To(Equal(time.Hour))

	b.settle(ref, map[state.Key]state.Write{{}: {}})
	g.Expect(b.delay(ref, refused)).To(Equal(time.Second))
}
