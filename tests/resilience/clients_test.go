package resilience

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
)

// The client sees its ConfigMap 90 seconds late, as a pod may, and the server has each new certificate at once.
func TestAClientFailsNoRequestThroughARenewal(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	clock, webhook := s.UseClock(), s.ServeWebhook()
	switches := s.FollowSecret(webhook)
	spec := func(duration string) string {
		return s.Injection("sources: [{selfSigned: {secretName: tls, duration: "+duration+"}}]", "rotation: {overlap: 1h}",
			"targets: [{service: widget-webhook}, {kind: ConfigMap, name: trust}]")
	}
	s.Deploy(s.KeyTarget(target.ConfigMap, "trust"), spec("24h"))
	s.Install("self-signed", "configmap-targets", "no-leader-election").Run()
	s.AwaitReady()
	s.Eventually(switches).Should(BeEquivalentTo(1))

	var mounted atomic.Pointer[string]
	mount := func() { mounted.Store(new(s.Data(target.ConfigMap, "trust")["ca.crt"])) }
	mount()
	traffic := s.StartCalling(func() error {
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: bundle.Pool(*mounted.Load()), ServerName: s.DNSName()}}
		transport := &http.Transport{DialTLSContext: dialer.DialContext, DisableKeepAlives: true}
		request, _ := http.NewRequestWithContext(s.Ctx, http.MethodGet, fmt.Sprintf("https://127.0.0.1:%d/apis/client/v1", webhook.Port), nil)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})

	s.Deploy(spec("25h"))
	s.AwaitReady("2 certificates")
	clock.Advance(90 * time.Second)
	s.Consistently(switches).Should(BeEquivalentTo(1))
	mount()
	clock.Advance(3 * time.Minute) // the whole wait, which may have begun after the first jump
	s.Eventually(switches).Should(BeEquivalentTo(2))
	s.Expect(traffic.Failures()).To(BeEmpty())
}
