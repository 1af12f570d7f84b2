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
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/endpoints"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
	"cagraft.dev/cagraft/internal/verify"
)

const (
	maxEndpoints     = 32
	handshakeTimeout = 3 * time.Second
)

// settledError is a failure that a retry will not fix. A watch or the next periodic probe notices when its cause is gone.
type settledError string

func (e settledError) Error() string { return string(e) }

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

// Probe returns what the servers at an address present. It also reports whether a retry may get more answers even if
// nothing changes in the cluster.
func (p *Prober) Probe(ctx context.Context, a target.Address, now time.Time) (servers *verify.Servers, retry bool) {
	servers = &verify.Servers{Began: now}
	if len(p.Networks) == 0 {
		servers.Silence, servers.Off = "probes are off", true
		return servers, false
	}
	if a == (target.Address{}) {
		servers.Silence, servers.Off = "the slot has neither a service nor an https url next to its caBundle", true
		return servers, false
	}
	listed, err := endpoints.Find(ctx, p.Client, a)
	var found answers
	switch {
	// An installation for a single namespace may serve a slot that calls into another.
	case apierrors.IsForbidden(err):
		found.errs = []error{settledError("cagraft has no permission to read the Service or its endpoints in namespace " + a.Service.Namespace)}
	case err != nil:
		found.errs = []error{fmt.Errorf("the Service or its endpoints cannot be read: %w", rootCause(err))}
	case listed.Absence != "":
		found.errs = []error{settledError(listed.Absence)}
	case len(listed.HostPorts) == 1:
		found = p.askHost(ctx, listed.HostPorts[0], a.ServerName())
	default:
		found = p.ask(ctx, listed.HostPorts, a.ServerName())
	}
	servers.Answers, servers.Unreachable = found.Answers, found.unreachable
	servers.Absence, servers.Unready, servers.Caveat = listed.Absence, listed.Unready, listed.Caveat
	servers.Closed = map[string]time.Time{}
	for _, from := range found.closed {
		servers.Closed[from] = now
	}
	for _, err := range slices.Backward(found.errs) {
		if err != nil {
			_, settled := errors.AsType[settledError](err)
			servers.Silence, retry = text.Line(err.Error(), 300), retry || !settled
		}
	}
	return servers, retry
}

type answers struct {
	verify.Answers
	// unreachable has the endpoints that gave no answer, and closed those of them that refused the connection.
	unreachable, closed []string
	errs                []error
}

// askHost probes every IP address of a host, since any of them may serve a stale certificate. It tries IPv6 only if
// no IPv4 address answers.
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
	if found.Empty() {
		if second := p.ask(ctx, byFamily[false], name); !second.Empty() || len(found.errs) == 0 {
			return second
		}
	}
	return found
}

func (p *Prober) ask(ctx context.Context, hostPorts []string, name string) (found answers) {
	asked := slices.Sorted(slices.Values(hostPorts))[:min(len(hostPorts), maxEndpoints)]
	chains, errs := make([]verify.Chain, len(asked)), make([]error, len(asked))
	var group sync.WaitGroup
	for i, endpoint := range asked {
		group.Go(func() { chains[i], errs[i] = p.handshake(ctx, endpoint, name) })
	}
	group.Wait()

	for i, err := range errs {
		from, cause := verify.EndpointPrefix+asked[i], refusal(err)
		switch {
		case err == nil:
			found.Chains = append(found.Chains, chains[i])
			continue
		case cause != "":
			found.Refusals = append(found.Refusals, verify.Refusal{From: from, Cause: cause})
		default:
			found.unreachable = append(found.unreachable, from)
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			found.closed = append(found.closed, from)
		}
		found.errs = append(found.errs, err)
	}
	if len(hostPorts) > len(asked) {
		found.errs = append(found.errs, settledError(fmt.Sprintf("only %d of its endpoints are probed", maxEndpoints)))
	}
	return found
}

// refusal describes a server's answer that would also fail the API server's handshake, and is empty for any other
// error. A connection that times out, is refused or is closed does not count, because a NetworkPolicy or a service
// mesh may block only cagraft.
func refusal(err error) string {
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS {
		return "answers, but not with TLS; point the slot and the Service at the server's HTTPS port"
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return "ends the handshake before it sends a certificate (" + alert.Err.Error() + "); check that the server has loaded its certificate and supports TLS 1.2 or later"
	}
	return ""
}

func (p *Prober) handshake(ctx context.Context, endpoint, name string) (verify.Chain, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	var presented []*x509.Certificate
	conn, err := p.dial(ctx, endpoint)
	if err == nil {
		secured := tls.Client(conn, &tls.Config{
			// The API server offers a webhook's Service nothing else.
			ServerName: name, NextProtos: []string{"http/1.1"},
			InsecureSkipVerify: true, //nolint:gosec // the chain is verified later, against each slot's bundle
			// This comes before a server can refuse us for lack of a client certificate.
			VerifyConnection: func(state tls.ConnectionState) error {
				presented = state.PeerCertificates
				return nil
			},
		})
		defer secured.Close()
		err = secured.HandshakeContext(ctx)
	}
	if chain, ok := verify.NewChain(verify.EndpointPrefix+endpoint, presented); ok {
		return chain, nil
	}
	switch {
	case ctx.Err() != nil:
		return verify.Chain{}, fmt.Errorf("endpoint %s gave no answer within %s", endpoint, handshakeTimeout)
	case refusal(err) != "":
		return verify.Chain{}, fmt.Errorf("endpoint %s refuses the handshake: %w", endpoint, err)
	case len(presented) > 0:
		return verify.Chain{}, settledError("endpoint " + endpoint + " serves a chain that is too large to verify")
	}
	return verify.Chain{}, fmt.Errorf("endpoint %s gave no answer: %w", endpoint, rootCause(err))
}

// dial accepts only IP addresses, because a host name could resolve to another address after the check.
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
