// Package results has what one reconciler publishes for the others, so that
// none needs to import another. A value is replaced, never changed.
package results

import "sync"

// Reader is a Store as all but its owner see it.
type Reader[K comparable, V any] interface {
	// Get returns the zero value if there is none.
	Get(K) V
}

// Store is a map for concurrent use. The zero value is empty.
type Store[K comparable, V any] struct {
	mu     sync.RWMutex
	values map[K]V
}

// Get implements Reader.
func (s *Store[K, V]) Get(key K) V {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.values[key]
}

// Set stores a value.
func (s *Store[K, V]) Set(key K, value V) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[K]V{}
	}
	s.values[key] = value
}

// Delete removes a value.
func (s *Store[K, V]) Delete(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.values, key)
}
