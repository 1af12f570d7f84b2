// Package deadline picks the earliest of several times. The zero time means never.
package deadline

import "time"

// Earliest returns the first of the deadlines, if any.
func Earliest(deadlines ...time.Time) time.Time { return Next(time.Time{}, deadlines...) }

// Next returns the first of the deadlines that is after a moment, if any.
func Next(after time.Time, deadlines ...time.Time) (first time.Time) {
	for _, at := range deadlines {
		earliest := first.IsZero() || at.Before(first)
		if earliest && at.After(after) {
			first = at
		}
	}
	return first
}
