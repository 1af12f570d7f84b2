package servers

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestEachAddressOfANameIsAsked(t *testing.T) {
	config := &tls.Config{Certificates: []tls.Certificate{testcert.SelfSigned("webhook.example.com").TLS()}}
	for name, test := range map[string]struct {
		ips, listening []string
		want           []string
		silence        string
	}{
		"two of one family":   {[]string{"127.0.0.2", "127.0.0.1"}, []string{"127.0.0.1:1", "127.0.0.2:1"}, []string{"127.0.0.1:1", "127.0.0.2:1"}, ""},
		"one is silent":       {[]string{"127.0.0.2", "127.0.0.1"}, []string{"127.0.0.1:1"}, []string{"127.0.0.1:1"}, "endpoint 127.0.0.2:1 gave no answer: refused"},
		"only IPv4 is routed": {[]string{"::1", "127.0.0.1"}, []string{"127.0.0.1:1"}, []string{"127.0.0.1:1"}, ""},
		"only IPv6 is routed": {[]string{"::1", "127.0.0.1"}, []string{"[::1]:1"}, []string{"[::1]:1"}, ""},
		"not to be dialled":   {[]string{"169.254.0.1"}, []string{"169.254.0.1:1"}, nil, "endpoint 169.254.0.1:1 gave no answer: it is outside --probe-networks"},
	} {
		prober := Prober{
			Networks: Everywhere(),
			Lookup: func(context.Context, string, string) (ips []netip.Addr, _ error) {
				for _, ip := range test.ips {
					ips = append(ips, netip.MustParseAddr(ip))
				}
				return ips, nil
			},
			// A pipe, so that nothing is really dialled.
			Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
				if !slices.Contains(test.listening, address) {
					return nil, errors.New("refused")
				}
				near, far := net.Pipe()
				go func() {
					defer far.Close()
					_ = tls.Server(far, config).HandshakeContext(ctx) // the prober has the outcome
				}()
				return near, nil
			},
		}
		servers, _ := prober.Probe(t.Context(), target.Address{Host: "webhook.example.com", Port: "1"}, time.Now())
		var answered []string
		for _, chain := range servers.Chains {
			answered = append(answered, strings.TrimPrefix(chain.From, "endpoint "))
		}
		NewWithT(t).Expect(answered).To(Equal(test.want), name)
		NewWithT(t).Expect(servers.Silence).To(Equal(test.silence), name)
	}
}
