package kit

import (
	"context"
	"errors"
	"net"
	"net/url"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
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

// reservePorts is for a control plane, since a test beside it could be given those that envtest picks.
func reservePorts(ctx context.Context, etcd *envtest.Etcd, apiServer *envtest.APIServer) (err error) {
	forEtcd, etcdErr := FreeAddress(ctx)
	forAPIServer, apiServerErr := FreeAddress(ctx)
	etcd.URL = &url.URL{Scheme: "http", Host: forEtcd}
	apiServer.Address, apiServer.Port, err = net.SplitHostPort(forAPIServer)
	return errors.Join(etcdErr, apiServerErr, err)
}
