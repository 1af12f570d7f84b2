package inject

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"cagraft.dev/cagraft/internal/target"
)

func TestASlowWriteGivesUpItsTurnOnce(t *testing.T) {
	g, clock, semaphore := NewWithT(t), clocktesting.NewFakeClock(time.Now()), NewSemaphore(1)
	releaseSlow, err := semaphore.acquire(t.Context(), target.CRD, clock)
	g.Expect(err).NotTo(HaveOccurred())
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	g.Expect(semaphore.acquire(ended, target.CRD, clock)).Error().To(MatchError(context.Canceled))

	clock.Step(slowAfter)
	g.Expect(semaphore.turns).To(BeEmpty())

	g.Expect(semaphore.acquire(t.Context(), target.CRD, clock)).NotTo(BeNil())
	releaseSlow()
	g.Expect(semaphore.turns).To(HaveLen(1), "the next write keeps its turn")
}

func TestOtherKindsPassAllCRDsButTheFirstInLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, clock, semaphore := NewWithT(t), clocktesting.NewFakeClock(time.Now()), NewSemaphore(1)
		release, err := semaphore.acquire(t.Context(), target.CRD, clock)
		g.Expect(err).NotTo(HaveOccurred())
		var order []string
		for _, kind := range []*target.Kind{target.CRD, target.CRD, target.CRD, target.Validating, target.APIService} {
			go func() {
				done, _ := semaphore.acquire(t.Context(), kind, clock)
				order = append(order, kind.Name)
				done()
			}()
			synctest.Wait()
		}

		release()
		synctest.Wait()

		g.Expect(order).To(HaveExactElements(target.CRD.Name, target.Validating.Name, target.APIService.Name, target.CRD.Name, target.CRD.Name))
	})
}
