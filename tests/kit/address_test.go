package kit

import (
	"net"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAFreeAddressIsGivenOnceAndCanBeBound(t *testing.T) {
	g, given := NewWithT(t), map[string]bool{}
	for range 500 {
		address, err := FreeAddress(t.Context())
		g.Expect(given[address], err).To(BeFalse(), address)
		given[address] = true
	}
	for address := range given {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(listener.Close()).To(Succeed())
	}
}
