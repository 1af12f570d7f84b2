package inject

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clocktesting "k8s.io/utils/clock/testing"
)

func TestTheBackoffDoublesUpToTheLimitOfItsKind(t *testing.T) {
	g, b := NewWithT(t), Backoff{Min: time.Second, Max: 30 * time.Second, MaxRefused: time.Hour}
	refused, outage := apierrors.NewBadRequest("no"), apierrors.NewServiceUnavailable("later")
	g.Expect(b.delay(outage, 0)).To(Equal(time.Second))
	g.Expect(b.delay(outage, 3)).To(Equal(8 * time.Second))
	g.Expect(b.delay(outage, 1000)).To(Equal(b.Max))
	g.Expect(b.delay(refused, 1000)).To(Equal(b.MaxRefused))
}

func TestASlowWriteGivesUpItsTurnOnce(t *testing.T) {
	g, clock, semaphore := NewWithT(t), clocktesting.NewFakeClock(time.Now()), make(Semaphore, 1)
	releaseSlow, err := semaphore.acquire(t.Context(), clock)
	g.Expect(err).NotTo(HaveOccurred())
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	g.Expect(semaphore.acquire(ended, clock)).Error().To(MatchError(context.Canceled))

	clock.Step(slowAfter)
	g.Expect(semaphore).To(BeEmpty())

	g.Expect(semaphore.acquire(t.Context(), clock)).NotTo(BeNil())
	releaseSlow()
	g.Expect(semaphore).To(HaveLen(1), "the next write keeps its turn")
}
