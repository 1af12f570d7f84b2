package controllers

import "sync"

// syncMap is a typed map for concurrent use. The zero value is empty.
type syncMap[K comparable, V any] struct {
	mu     sync.RWMutex
	values map[K]V
}

func (m *syncMap[K, V]) get(key K) (V, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	value, ok := m.values[key]
	return value, ok
}

func (m *syncMap[K, V]) set(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[K]V{}
	}
	m.values[key] = value
}

func (m *syncMap[K, V]) delete(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, key)
}
