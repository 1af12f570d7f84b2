package queue

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/internal/target"
)

// waitFor returns how long a write waits for its turn, which it then keeps.
func waitFor(t *testing.T, semaphore Semaphore, claimless bool) (waited time.Duration, done func()) {
	began := time.Now()
	done, err := semaphore.Acquire(t.Context(), target.CRD, claimless)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return time.Since(began), done
}

func TestASlowWriteGivesUpItsTurnOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, semaphore := NewWithT(t), NewSemaphore(1, target.BuiltIn, clock.RealClock{})
		_, releaseSlow := waitFor(t, semaphore, false)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		g.Expect(semaphore.Acquire(ended, target.CRD, false)).Error().To(MatchError(context.Canceled))

		waited, _ := waitFor(t, semaphore, false)
		g.Expect(waited).To(Equal(slowAfter))

		releaseSlow()
		waited, _ = waitFor(t, semaphore, false)
		g.Expect(waited).To(Equal(slowAfter), "the second write keeps its turn")
	})
}

func TestWritesWithoutAClaimShareATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, semaphore := NewWithT(t), NewSemaphore(1, target.BuiltIn, clock.RealClock{})
		for range ClaimlessPerTurn {
			waited, _ := waitFor(t, semaphore, true)
			g.Expect(waited).To(BeZero())
		}
		waited, _ := waitFor(t, semaphore, true)
		g.Expect(waited).To(Equal(slowAfter))
	})
}

func TestAWebhookConfigurationPassesAllButTheFirstOfEachOtherKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, semaphore := NewWithT(t), NewSemaphore(1, target.BuiltIn, clock.RealClock{})
		_, release := waitFor(t, semaphore, false)
		var order []string
		for _, kind := range []*target.Kind{target.CRD, target.CRD, target.APIService, target.APIService, target.Validating, target.Validating} {
			go func() {
				done, _ := semaphore.Acquire(t.Context(), kind, false)
				order = append(order, kind.Name)
				done()
			}()
			synctest.Wait()
		}

		release()
		synctest.Wait()

		g.Expect(order).To(HaveLen(6))
		g.Expect(order[:4]).To(HaveExactElements(target.CRD.Name, target.APIService.Name, target.Validating.Name, target.Validating.Name))
	})
}

func TestAStatusGivesWayOnlyToWaitingWritesAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, semaphore := NewWithT(t), NewSemaphore(1, target.BuiltIn, clock.RealClock{})
		givesWayFor := func() time.Duration {
			began := time.Now()
			semaphore.GiveWay(t.Context())
			return time.Since(began)
		}
		g.Expect(givesWayFor()).To(BeZero())

		for range 10 {
			go func() { _, _ = semaphore.Acquire(t.Context(), target.Validating, false) }() // each hangs
		}
		synctest.Wait()
		g.Expect(givesWayFor()).To(Equal(slowAfter))
	})
}
