package state

import (
	"maps"
	"slices"
	"sync"
)

// Map is a map for concurrent use. The zero value is empty.
type Map[K comparable, V any] struct {
	mu     sync.RWMutex
	values map[K]V
}

// Get returns the zero value if there is none.
func (m *Map[K, V]) Get(key K) V {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.values[key]
}

// Set stores a value, and returns the one that it replaces.
func (m *Map[K, V]) Set(key K, value V) (old V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[K]V{}
	}
	old = m.values[key]
	m.values[key] = value
	return old
}

// Delete removes a value, and returns it.
func (m *Map[K, V]) Delete(key K) (old V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old = m.values[key]
	delete(m.values, key)
	return old
}

// Keys returns all, in no order.
func (m *Map[K, V]) Keys() []K {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Keys(m.values))
}

// Topic tells its subscribers of something, and knows nothing of them.
type Topic[T any] struct {
	subscribers []func(T)
}

// Subscribe is for the time before the manager starts. A subscriber runs on the
// publisher's goroutine, with no lock held, and should do little more than enqueue.
func (t *Topic[T]) Subscribe(subscriber func(T)) { t.subscribers = append(t.subscribers, subscriber) }

// Publish tells each subscriber.
func (t *Topic[T]) Publish(news T) {
	for _, subscriber := range t.subscribers {
		subscriber(news)
	}
}

// Change is a value before and after. Either is zero if there was none.
type Change[K comparable, V any] struct {
	Key          K
	Old, Current V
}

// Observable is a Map that publishes each Set and Delete. A value is replaced, never changed.
type Observable[K comparable, V any] struct {
	values  Map[K, V]
	changes Topic[Change[K, V]]
}

// Get returns the zero value if there is none.
func (t *Observable[K, V]) Get(key K) V { return t.values.Get(key) }

// Keys returns all, in no order.
func (t *Observable[K, V]) Keys() []K { return t.values.Keys() }

// Set stores a value.
func (t *Observable[K, V]) Set(key K, value V) {
	old := t.values.Set(key, value)
	t.changes.Publish(Change[K, V]{key, old, value})
}

// Delete removes a value.
func (t *Observable[K, V]) Delete(key K) {
	old := t.values.Delete(key)
	t.changes.Publish(Change[K, V]{Key: key, Old: old})
}

// Subscribe is that of a Topic.
func (t *Observable[K, V]) Subscribe(subscriber func(Change[K, V])) { t.changes.Subscribe(subscriber) }
