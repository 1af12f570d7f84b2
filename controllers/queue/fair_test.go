package queue

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestNamespacesTakeTurns(t *testing.T) {
	g, q := NewWithT(t), newFairQueue(func(key string) string { return key[:1] })
	for _, key := range []string{"a1", "a2", "a3", "b1", "a4", "b2"} {
		q.Push(key)
	}
	order := []string{q.Pop()}
	q.Push("c1")
	for q.Len() > 0 {
		order = append(order, q.Pop())
	}

	g.Expect(order).To(Equal([]string{"a1", "b1", "a2", "c1", "b2", "a3", "a4"}))
	g.Expect(q.keys).To(BeEmpty())
}
