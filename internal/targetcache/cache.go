// Package targetcache keeps the newest known version of each target.
package targetcache

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/internal/target"
)

// watchLag is how long a reply outranks a watch event of a lower version. It
// is not for ever, because a restored etcd starts again from lower versions.
const watchLag = time.Minute

// Sequence puts the changes of all caBundle values in order.
type Sequence uint64

// Cache merges watch events with the replies to our own requests, so that a
// watch that lags behind a write does not cause the write again.
type Cache struct {
	clock   clock.PassiveClock
	changed func(old, current *target.Target)

	mu       sync.RWMutex
	entries  map[target.Ref]entry
	sequence Sequence
}

type entry struct {
	*target.Target

	valuesSeen Sequence
	replied    time.Time
}

// New returns an empty Cache. It calls changed with each version that it takes
// and the one that this replaces, either of which may be nil. The calls come in
// order, and must not use the cache.
func New(clock clock.PassiveClock, changed func(old, current *target.Target)) *Cache {
	return &Cache{clock: clock, changed: changed, entries: map[target.Ref]entry{}}
}

// Sequence returns the number of the latest change of a value.
func (c *Cache) Sequence() Sequence {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.sequence
}

// ChangedSince reports whether the target's values were first seen after that.
func (c *Cache) ChangedSince(ref target.Ref, sequence Sequence) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[ref].valuesSeen > sequence
}

// Observe takes a version from the watch.
func (c *Cache) Observe(t *target.Target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.entries[t.Ref()]; c.clock.Since(known.replied) > watchLag || newer(t, known.Target) {
		c.put(t, time.Time{})
	}
}

// Record takes a version from a reply. Only the watch adds targets: a late
// reply must not bring a deleted one back.
func (c *Cache) Record(t *target.Target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.entries[t.Ref()]; known.Target != nil && known.UID == t.UID && newer(t, known.Target) {
		c.put(t, c.clock.Now())
	}
}

// Forget removes a target that the watch saw deleted.
func (c *Cache) Forget(ref target.Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.entries[ref]; ok {
		delete(c.entries, ref)
		c.changed(known.Target, nil)
	}
}

func (c *Cache) put(t *target.Target, replied time.Time) {
	known := c.entries[t.Ref()]
	next := entry{t, known.valuesSeen, replied}
	if known.Target == nil || !known.SameValuesAs(t) {
		c.sequence++
		next.valuesSeen = c.sequence
	}
	c.entries[t.Ref()] = next
	c.changed(known.Target, t)
}

func newer(t, than *target.Target) bool {
	order, err := resourceversion.CompareResourceVersion(t.ResourceVersion, than.ResourceVersion)
	return err != nil || order > 0
}
