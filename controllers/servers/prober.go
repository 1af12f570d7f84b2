package servers

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
	"cagraft.dev/cagraft/internal/verify"
)

const (
	maxEndpoints     = 32
	handshakeTimeout = 3 * time.Second
)

// DialFunc is net.Dialer's DialContext.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Prober makes a TLS handshake with each server at an address, and sends nothing else. It is safe for concurrent use.
type Prober struct {
	Client   client.Reader
	Networks Networks
	// Dial is given IP addresses only.
	Dial DialFunc
	// Lookup is net.Resolver's LookupNetIP.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Probe also reports whether another try may get more answers, with no change in the cluster.
func (p *Prober) Probe(ctx context.Context, a target.Address, now time.Time) (servers *verify.Servers, retry bool) {
	servers = &verify.Servers{Began: now}
	if len(p.Networks) == 0 {
		servers.Silence, servers.Off = "probes are off", true
		return servers, false
	}
	if a == (target.Address{}) {
		servers.Silence, servers.Off = "there is no service, and no https url, beside its caBundle", true
		return servers, false
	}
	endpoints, unready, err := p.endpoints(ctx, a)
	found := answers{errs: []error{err}}
	if len(endpoints) == 1 {
		found = p.askHost(ctx, endpoints[0], a.ServerName())
	} else if err == nil {
		found = p.ask(ctx, endpoints, a.ServerName())
	}

	servers.Chains, servers.Unready = found.chains, unready
	for _, err := range slices.Backward(found.errs) {
		if err != nil {
			_, settled := errors.AsType[settledError](err)
			servers.Silence, retry = text.Line(err.Error(), 300), retry || !settled
		}
	}
	return servers, retry
}

type answers struct {
	chains []verify.Chain
	errs   []error
}

// askHost asks each address of a name, since any may be the stale one. A server
// that has addresses of both families is asked on the first that answers.
func (p *Prober) askHost(ctx context.Context, endpoint, name string) answers {
	lookup, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	host, port, _ := net.SplitHostPort(endpoint) // it was joined
	ips, err := p.Lookup(lookup, "ip", host)
	if err != nil {
		return answers{errs: []error{fmt.Errorf("endpoint %s gave no answer: cannot resolve %s", endpoint, host)}}
	}
	byFamily := map[bool][]string{}
	for _, ip := range ips {
		ip = ip.Unmap()
		byFamily[ip.Is4()] = append(byFamily[ip.Is4()], net.JoinHostPort(ip.String(), port))
	}
	found := p.ask(ctx, byFamily[true], name)
	if len(found.chains) == 0 {
		if second := p.ask(ctx, byFamily[false], name); len(second.chains) > 0 || len(found.errs) == 0 {
			return second
		}
	}
	return found
}

func (p *Prober) ask(ctx context.Context, endpoints []string, name string) answers {
	endpoints = slices.Sorted(slices.Values(endpoints))
	count := min(len(endpoints), maxEndpoints)
	chains, errs := make([]verify.Chain, count), make([]error, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { chains[i], errs[i] = p.handshake(ctx, endpoints[i], name) })
	}
	group.Wait()
	if len(endpoints) > count {
		errs = append(errs, settledError(fmt.Sprintf("only %d of its endpoints are probed", maxEndpoints)))
	}
	return answers{slices.DeleteFunc(chains, func(c verify.Chain) bool { return c.From == "" }), errs}
}

func (p *Prober) handshake(ctx context.Context, endpoint, name string) (verify.Chain, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	var presented []*x509.Certificate
	conn, err := p.dial(ctx, endpoint)
	if err == nil {
		secured := tls.Client(conn, &tls.Config{
			ServerName: name, NextProtos: []string{"h2", "http/1.1"},
			InsecureSkipVerify: true, //nolint:gosec // the chain is judged later, against each slot's bundle
			// This comes before a server can refuse us for lack of a client certificate.
			VerifyConnection: func(state tls.ConnectionState) error {
				presented = state.PeerCertificates
				return nil
			},
		})
		defer secured.Close()
		err = secured.HandshakeContext(ctx)
	}
	if chain, ok := verify.NewChain("endpoint "+endpoint, presented); ok {
		return chain, nil
	}
	switch {
	case ctx.Err() != nil:
		return verify.Chain{}, fmt.Errorf("endpoint %s gave no answer within %s", endpoint, handshakeTimeout)
	case len(presented) > 0:
		return verify.Chain{}, settledError("endpoint " + endpoint + " serves a chain that is too large to judge")
	}
	return verify.Chain{}, fmt.Errorf("endpoint %s gave no answer: %w", endpoint, rootCause(err))
}

// dial takes no name, which could lead elsewhere after the check.
func (p *Prober) dial(ctx context.Context, endpoint string) (net.Conn, error) {
	if to, err := netip.ParseAddrPort(endpoint); err != nil || !p.Networks.Allows(to.Addr()) {
		return nil, settledError("it is outside --probe-networks")
	}
	return p.Dial(ctx, "tcp", endpoint)
}

// rootCause leaves out the local port and the like, which would change a status with each try.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
