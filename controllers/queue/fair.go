package queue

// fairQueue is the order of a work queue in which namespaces take turns, so that
// a tenant with many keys delays another by one key and not by all of them.
type fairQueue[K comparable] struct {
	namespace func(K) string

	// turns has each namespace that has keys, the next one first.
	turns  []string
	keys   map[string][]K
	length int
}

func newFairQueue[K comparable](namespace func(K) string) *fairQueue[K] {
	return &fairQueue[K]{namespace: namespace, keys: map[string][]K{}}
}

func (q *fairQueue[K]) Touch(K) {}

func (q *fairQueue[K]) Len() int { return q.length }

func (q *fairQueue[K]) Push(key K) {
	namespace := q.namespace(key)
	if len(q.keys[namespace]) == 0 {
		q.turns = append(q.turns, namespace)
	}
	q.keys[namespace] = append(q.keys[namespace], key)
	q.length++
}

func (q *fairQueue[K]) Pop() K {
	namespace := q.turns[0]
	keys := q.keys[namespace]
	q.turns = q.turns[1:]
	if len(keys) > 1 {
		q.keys[namespace], q.turns = keys[1:], append(q.turns, namespace)
	} else {
		delete(q.keys, namespace)
	}
	q.length--
	return keys[0]
}
