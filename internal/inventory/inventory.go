// Package inventory keeps a small picture of the cluster in memory.
package inventory

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"cagraft.dev/cagraft/internal/target"
)

// watchLag is how long a reply outranks a watch event of a lower version. It
// is not for ever, because a restored etcd starts again from lower versions.
const watchLag = time.Minute

// Entry is a target, with when its bundles were first seen as they are.
type Entry struct {
	*target.Target

	ValuesSeen time.Time
	replied    time.Time
}

// Inventory has the newest known version of each target. It takes the replies
// to our own requests as well as watch events, so that a watch that lags
// behind a write does not cause the write again.
type Inventory struct {
	mu      sync.RWMutex
	entries map[target.Ref]Entry
	shape   uint64
}

// New returns an empty Inventory.
func New() *Inventory { return &Inventory{entries: map[target.Ref]Entry{}} }

// Get returns the entry of a target. Its Target is nil if there is none.
func (in *Inventory) Get(ref target.Ref) Entry {
	in.mu.RLock()
	defer in.mu.RUnlock()
	return in.entries[ref]
}

// Shape changes whenever a selector might select other targets than before.
func (in *Inventory) Shape() uint64 {
	in.mu.RLock()
	defer in.mu.RUnlock()
	return in.shape
}

// Filter returns the entries whose target passes keep, in no order.
func (in *Inventory) Filter(keep func(*target.Target) bool) []Entry {
	in.mu.RLock()
	defer in.mu.RUnlock()
	var found []Entry
	for _, e := range in.entries {
		if keep(e.Target) {
			found = append(found, e)
		}
	}
	return found
}

// Observe stores a version from the watch.
func (in *Inventory) Observe(t *target.Target) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if known := in.entries[t.Ref()]; time.Since(known.replied) > watchLag || newer(t, known.Target) {
		in.put(t, time.Time{})
	}
}

// Record stores a version from a reply. Only the watch adds targets: a late
// reply must not bring a deleted one back.
func (in *Inventory) Record(t *target.Target) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if known := in.entries[t.Ref()]; known.Target != nil && known.UID == t.UID && newer(t, known.Target) {
		in.put(t, time.Now())
	}
}

// Forget removes a target that the watch saw deleted.
func (in *Inventory) Forget(ref target.Ref) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.entries, ref)
	in.shape++
}

func (in *Inventory) put(t *target.Target, replied time.Time) {
	entry := Entry{Target: t, ValuesSeen: time.Now(), replied: replied}
	known := in.entries[t.Ref()]
	if known.Target == nil || !known.SameShapeAs(t) {
		in.shape++
	}
	if known.Target != nil && known.SameValuesAs(t) {
		entry.ValuesSeen = known.ValuesSeen
	}
	in.entries[t.Ref()] = entry
}

func newer(t, than *target.Target) bool {
	order, err := resourceversion.CompareResourceVersion(t.ResourceVersion, than.ResourceVersion)
	return err != nil || order > 0
}
