package servers

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Networks lists the networks that probes may dial. It is a flag value.
type Networks []netip.Prefix

// Everywhere is the default.
func Everywhere() Networks {
	return Networks{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
}

// Allows reports whether an address may be dialled. A link-local address, such as a cloud's metadata service, is
// allowed only by a network that is itself link-local.
func (n Networks) Allows(ip netip.Addr) bool {
	ip = ip.Unmap()
	return slices.ContainsFunc(n, func(network netip.Prefix) bool {
		if ip.IsLinkLocalUnicast() && !network.Masked().Addr().IsLinkLocalUnicast() {
			return false
		}
		return network.Contains(ip)
	})
}

func (n *Networks) String() string {
	var all []string
	for _, network := range *n {
		all = append(all, network.String())
	}
	return strings.Join(all, ",")
}

// Type names the values in a flag's help.
func (n *Networks) Type() string { return "CIDRs" }

// Set replaces the list.
func (n *Networks) Set(value string) error {
	*n = nil
	for cidr := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
		network, err := netip.ParsePrefix(cidr)
		if err != nil {
			return fmt.Errorf("%q is not a CIDR; list networks such as 10.0.0.0/8, separated by commas", cidr)
		}
		*n = append(*n, network)
	}
	return nil
}
