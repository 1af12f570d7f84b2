package status

import (
	"time"

	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
)

const (
	// minDelay gathers the outcomes of many targets into one sync.
	minDelay = 50 * time.Millisecond
	// progressAfter is how long a status waits for pending writes before it
	// says so. Most are done sooner, and cause a single update.
	progressAfter = 10 * time.Second
	// correctionPause keeps two installations that serve one CAInjection from
	// taking turns at full speed.
	correctionPause = time.Minute
)

// tracked is what the reconciler remembers of one injection.
type tracked struct {
	// waitingSince is when the status was first held back for a write.
	waitingSince time.Time
	// status stands for the last one that this process wrote or agreed with.
	status digest.Digest
	// corrected is when it last replaced one that was not that.
	corrected   time.Time
	sawConflict bool
	// alarms is nil until the first report.
	alarms alarms
	// unannounced is set while the status has a bundle that is still being written.
	unannounced bool
}

// delay is how long after a change to its sources or targets an injection is to be reported on.
func (r *Reconciler) delay(key state.Key) time.Duration {
	since := r.tracked.Get(key).waitingSince
	if since.IsZero() {
		return minDelay
	}
	// Each sync looks at all targets. At a fixed pace, a change to many would
	// cost the square of their number.
	return max(minDelay, min(r.Clock.Since(since), progressAfter)/5)
}

// unexpected reports whether someone else has changed a status, and if so, after
// how long to look at it. Without a leader, one that is whole is taken for
// another replica's, which may know better.
func (r *Reconciler) unexpected(old, current *kube.CachedInjection) (delay time.Duration, unexpected bool) {
	known := r.tracked.Get(state.KeyOf(current))
	switch {
	case current.StatusDigest == old.StatusDigest, current.StatusDigest == known.status:
		return 0, false
	case !current.Reported, old.HasBundle && !current.HasBundle:
		return minDelay, true
	}
	return max(minDelay, known.corrected.Add(correctionPause).Sub(r.Clock.Now())), r.LeaderElection
}
