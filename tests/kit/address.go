package kit

import (
	"context"
	"net"
)

// FreeAddress returns a loopback address that nothing listens on. It leaves a
// closed connection there, so that for a minute the kernel picks the port for
// no one else, while a listener that names it still gets it.
func FreeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	address := listener.Addr().String()
	dialled, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer dialled.Close()
	accepted, err := listener.Accept()
	if err != nil {
		return "", err
	}
	return address, accepted.Close() // the side that closes first lingers in TIME_WAIT
}
