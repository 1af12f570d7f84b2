package status

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
)

func TestWhenAChangedStatusIsLookedAt(t *testing.T) {
	const never = time.Duration(-1)
	status := func(text string, reported, hasBundle bool) *kube.CachedInjection {
		return &kube.CachedInjection{StatusDigest: digest.Of(text), Reported: reported, HasBundle: hasBundle}
	}
	old, edited := status("old", true, true), status("edited", true, true)
	for name, test := range map[string]struct {
		current      *kube.CachedInjection
		leader       bool
		correctedAgo time.Duration
		want         time.Duration
	}{
		"unchanged":                   {old, true, time.Hour, never},
		"our own":                     {status("ours", true, true), true, time.Hour, never},
		"edited":                      {edited, true, time.Hour, minDelay},
		"edited again":                {edited, true, 20 * time.Second, 40 * time.Second},
		"perhaps another replica's":   {edited, false, time.Hour, never},
		"wiped, whoever else runs":    {status("", false, false), false, 0, minDelay},
		"without the bundle that was": {status("edited", true, false), false, 0, minDelay},
	} {
		r := Reconciler{Clock: clocktesting.NewFakeClock(time.Now()), LeaderElection: test.leader}
		r.tracked.Set(state.KeyOf(old), tracked{status: digest.Of("ours"), corrected: r.Clock.Now().Add(-test.correctedAgo)})
		delay, unexpected := r.unexpected(old, test.current)
		if !unexpected {
			delay = never
		}
		NewWithT(t).Expect(delay).To(Equal(test.want), name)
	}
}
