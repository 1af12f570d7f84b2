package kit

import (
	"context"
	"fmt"
	"net"
	"net/netip"
)

// LoopbackOnly is passed to every controller, so that no probe leaves the machine.
const LoopbackOnly = "--probe-networks=127.0.0.0/8,::1/128"

// EndpointNetwork has the addresses of a test's EndpointSlices, which refuse
// loopback. It is reserved for documentation, and never dialled: a controller
// on a test's clock reaches the same port on loopback instead.
const EndpointNetwork = "192.0.2.0/24"

func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err == nil && netip.MustParsePrefix(EndpointNetwork).Contains(to.Addr()) {
		to = netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), to.Port())
	}
	if !to.Addr().IsLoopback() {
		return nil, fmt.Errorf("a test may not dial %s", address)
	}
	return new(net.Dialer).DialContext(ctx, network, to.String())
}
