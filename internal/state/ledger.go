package state

import (
	"cmp"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/target"
)

// Ledger has a Record for each slot whose bundle is cagraft's. The zero value is empty.
type Ledger struct {
	// Changes has the injections of which a record has changed in what is stored.
	Changes Topic[[]Key]
	// Restored has each target that has gained records from before this process.
	Restored Topic[target.Ref]

	mu      sync.RWMutex
	records map[target.Ref]Records
	targets map[Key]sets.Set[target.Ref]
}

// Records are those of one target, by the slot's name. They are replaced, never changed.
type Records map[string]Record

// Get returns nil if there are none.
func (l *Ledger) Get(ref target.Ref) Records {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.records[ref]
}

// All returns those of each target.
func (l *Ledger) All() map[target.Ref]Records {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return maps.Clone(l.records)
}

// TargetsOf returns those that have a record of an injection.
func (l *Ledger) TargetsOf(key Key) []target.Ref {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.targets[key].UnsortedList()
}

// Restore takes in stored records, where this process has none.
func (l *Ledger) Restore(ref target.Ref, stored Records) {
	l.Edit(ref, func(records Records) {
		for name, record := range stored {
			records[name] = cmp.Or(records[name], record)
		}
	})
	l.Restored.Publish(ref)
}

// Edit has a function change a copy of a target's records.
func (l *Ledger) Edit(ref target.Ref, edit func(Records)) {
	if changed := l.edit(ref, edit); len(changed) > 0 {
		l.Changes.Publish(changed)
	}
}

func (l *Ledger) edit(ref target.Ref, edit func(Records)) []Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.records == nil {
		l.records, l.targets = map[target.Ref]Records{}, map[Key]sets.Set[target.Ref]{}
	}
	old, next := l.records[ref], Records{}
	maps.Copy(next, old)
	edit(next)

	changed := sets.New[Key]()
	for name, record := range old {
		l.targets[record.Injection].Delete(ref)
		if len(l.targets[record.Injection]) == 0 {
			delete(l.targets, record.Injection)
		}
		if record.Stored() != next[name].Stored() {
			changed.Insert(record.Injection)
		}
	}
	for name, record := range next {
		if l.targets[record.Injection] == nil {
			l.targets[record.Injection] = sets.New[target.Ref]()
		}
		l.targets[record.Injection].Insert(ref)
		if record.Stored() != old[name].Stored() {
			changed.Insert(record.Injection)
		}
	}
	l.records[ref] = next
	if len(next) == 0 {
		delete(l.records, ref)
	}
	return changed.UnsortedList()
}
