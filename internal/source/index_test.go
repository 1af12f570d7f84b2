package source

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestTheIndexFindsReadersByObjectAndByResource(t *testing.T) {
	g := NewWithT(t)
	var index Index[client.ObjectKey]
	a, b, ca := client.ObjectKey{Name: "a"}, client.ObjectKey{Name: "b"}, client.ObjectKey{Namespace: "team", Name: "ca"}
	index.Set(a, Ref{Secret, ca}, Ref{Secret, ca}, Ref{Certificate, ca})
	index.Set(b, Ref{Secret, ca})

	g.Expect(index.Readers(Ref{Secret, ca})).To(ConsistOf(a, b))
	g.Expect(index.Readers(Ref{ConfigMap, ca})).To(BeEmpty())
	g.Expect(index.Readers(Ref{Secret, client.ObjectKey{Namespace: "other", Name: "ca"}})).To(BeEmpty())
	g.Expect(index.Readers(Ref{Resource: Certificate})).To(ConsistOf(a))

	index.Set(a)
	g.Expect(index.Readers(Ref{Secret, ca})).To(ConsistOf(b))
}
