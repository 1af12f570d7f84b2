package state

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Index relates injections to the things that they use, many to many. The zero value is empty.
// client-go's cache.Indexer has only strings as keys, and cannot tell what an update has gained or lost.
type Index[T comparable] struct {
	mu    sync.RWMutex
	used  map[Key]sets.Set[T]
	users map[T]sets.Set[Key]
}

// Set replaces what an injection uses, and returns what it has gained and given up.
func (x *Index[T]) Set(key Key, things ...T) (gained, lost sets.Set[T]) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.used == nil {
		x.used, x.users = map[Key]sets.Set[T]{}, map[T]sets.Set[Key]{}
	}
	current := sets.New(things...)
	gained, lost = current.Difference(x.used[key]), x.used[key].Difference(current)
	for thing := range gained {
		if x.users[thing] == nil {
			x.users[thing] = sets.New[Key]()
		}
		x.users[thing].Insert(key)
	}
	for thing := range lost {
		x.users[thing].Delete(key)
		if len(x.users[thing]) == 0 {
			delete(x.users, thing)
		}
	}
	x.used[key] = current
	if len(current) == 0 {
		delete(x.used, key)
	}
	return gained, lost
}

// Has reports whether an injection uses anything.
func (x *Index[T]) Has(key Key) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return len(x.used[key]) > 0
}

// Users returns the injections that use a thing, in no order.
func (x *Index[T]) Users(thing T) []Key {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.users[thing].UnsortedList()
}

// Find returns the things in use that match, in no order.
func (x *Index[T]) Find(match func(T) bool) (things []T) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for thing := range x.users {
		if match(thing) {
			things = append(things, thing)
		}
	}
	return things
}
