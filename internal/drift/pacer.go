package drift

import "time"

const (
	// lasting is how long a repair must hold for the next one to come at once. It
	// is under a second, since operators that rewrite an object each second exist.
	lasting = 750 * time.Millisecond
	// quickRepairs is how many repairs in a row may fail to last before the pause
	// between two starts to double from a second.
	quickRepairs = 3
	// firstRetry is the pause before a running cainjector's claim is removed a second time.
	firstRetry = 4 * time.Second
	// maxPause leaves one second for the repair itself, so that a slot is repaired within half a minute.
	maxPause = 29 * time.Second
)

// pacer slows down repairs that are undone at once, and no others.
type pacer struct {
	due bool
	// repairs counts the repairs since the last one that lasted.
	repairs int
	last    time.Time
}

func (p pacer) observe(due bool, now time.Time) pacer {
	if !p.due && now.Sub(p.last) >= lasting {
		p.repairs = 0
	}
	p.due = due
	return p
}

func (p pacer) stepped(now time.Time) pacer {
	if p.due {
		p.repairs++
	}
	p.due, p.last = false, now
	return p
}

// holdsBack reports whether repairs are being delayed. It is true from the first repair that has to wait until a
// repair has lasted.
func (p pacer) holdsBack() bool {
	if p.due {
		return p.repairs >= quickRepairs
	}
	return p.repairs > quickRepairs
}

func (p pacer) notBefore() time.Time {
	if !p.due || !p.holdsBack() {
		return time.Time{}
	}
	return p.last.Add(pause(time.Second, p.repairs-quickRepairs))
}

// pause doubles from the first one, up to maxPause.
func pause(first time.Duration, doublings int) time.Duration {
	const enoughDoublings = 5
	return min(first<<min(doublings, enoughDoublings), maxPause)
}
