package servers

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
)

func TestNetworks(t *testing.T) {
	everywhere := Everywhere()
	for _, test := range []struct {
		networks, ip string
		allowed      bool
	}{
		{everywhere.String(), "10.1.2.3", true},
		{everywhere.String(), "fd00::1", true},
		{everywhere.String(), "169.254.1.1", false},
		{everywhere.String(), "::ffff:169.254.1.1", false},
		{everywhere.String(), "fe80::1", false},
		{"169.254.0.0/16", "169.254.1.1", true},
		{"169.254.0.0/8", "169.254.1.1", false},
		{" 10.0.0.0/8, ::1/128 ", "::ffff:10.0.0.1", true},
		{"10.0.0.0/8", "11.0.0.1", false},
		{"", "10.0.0.1", false},
	} {
		networks := Everywhere()
		NewWithT(t).Expect(networks.Set(test.networks)).To(Succeed())
		NewWithT(t).Expect(networks.Allows(netip.MustParseAddr(test.ip))).To(Equal(test.allowed), "%+v", test)
	}
	NewWithT(t).Expect(new(Networks).Set("10.0.0.1")).To(MatchError(ContainSubstring("such as 10.0.0.0/8")))
}
