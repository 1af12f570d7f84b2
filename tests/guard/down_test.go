package guard

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

func TestAnInstallationThatIsRemovedHasNoEffect(t *testing.T) {
	t.Parallel()
	s, theirs := newScenario(t), testcert.NewCA("theirs").PEM()
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Install("no-leader-election").Run("--guard")
	s.AwaitGuarded()
	controller.Shutdown()
	s.Expect(firstVersion(s, s.Target(target.Mutating))).To(HaveEach(s.CA.PEM()), "while it is only down")

	// Its table and its marks outlast it, and another installation has brought the policies.
	s.Kubectl("", "delete", "rolebinding", "--all")
	s.Eventually(func() []string { return firstVersion(s, s.Target(target.Mutating)) }).Should(HaveEach(""))
	s.Deploy(s.WithBundle(theirs).Target(target.Validating))
	s.Expect(s.Values(target.Validating)).To(HaveEach(theirs))
}

func TestASlotThatIsFilledAndMovedWhileCagraftIsDown(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	webhook := s.ServeWebhook()
	webhook.ServeAtURL(s.Cluster.PublicCA.Issue().TLS())
	guarded(s, s.Webhooks(target.Validating, "a")).Kill()
	s.Deploy(s.Webhooks(target.Validating, "a", "b"))
	s.Deploy(s.Webhooks(target.Validating, "a") + s.Webhook("b", s.ViaURL("/admit")))
	s.Expect(s.Values(target.Validating)).To(HaveEach(s.CA.PEM()))
	s.Run("--guard")
	s.Eventually(s.Values).WithArguments(target.Validating).Should(Equal([]string{s.CA.PEM(), ""}))
	s.Expect(s.StartTraffic(webhook).Failures()).To(BeEmpty())
}

func TestTheGuardAndTheControllerAgreeOnTheSameServer(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	service := func(rest string) string { return "service: {namespace: " + s.Namespace + ", " + rest + "}" }
	// Each line has the addresses of one server.
	servers := [][]string{
		{"url: https://hook.example.com", "url: https://hook.example.com:443/path", "url: https://Hook.EXAMPLE.com/"},
		{"url: https://hook.example.com:8443"},
		{"url: 'https://[::1]/'", "url: 'https://[::1]:443'"},
		{service("name: hook"), service("name: hook, port: 8443, path: /other")},
		{service("name: other")},
	}
	// Nothing matches these webhooks, and cagraft probes none.
	manifest := func(value, address string) string {
		return s.Header(target.Validating) + "webhooks:\n" + s.Part(1).Webhook("a", address+", caBundle: '"+testtarget.Encode(value)+"'")
	}
	s.Deploy(manifest("", servers[0][0]), s.Source(s.CA.PEM()), s.Injection("targets: [{name: "+s.Name+"}]"))
	controller := s.Run("--guard", "--trusted-namespaces="+s.Namespace, "--probe-networks=")
	s.AwaitGuarded()
	controller.Kill()

	var last string
	for _, addresses := range servers {
		for i, address := range addresses {
			s.Deploy(manifest("\n", address))
			slot := s.Slots(target.Validating)[0]
			s.Expect(slot.Mark.Server).To(Equal(slot.Server()), address)
			s.Expect(slot.Server() == last).To(Equal(i > 0), address)
			s.Expect(slot.Intact()).To(BeTrue(), address)
			last = slot.Server()
		}
	}
}

func TestACAThatHasLeftTheManifestDoesNotComeBack(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{"server-side": "apply --server-side", "client-side": "apply"} {
		t.Run(name, func(t *testing.T) {
			s, own := newScenario(t), testcert.NewCA("own")
			deploy := func(app kit.App) {
				s.Kubectl(app.Target(target.Validating), append(strings.Fields(command), "-f", "-")...)
			}
			deploy(s.WithBundle(own.PEM()))
			controller := guarded(s, s.Service())
			controller.AwaitQuiet()
			controller.Kill()
			s.Expect(s.Slots(target.Validating)[0].OverriddenCAs().PEM()).To(Equal(own.PEM()))
			deploy(s.App)
			s.Delete(s.Injection())
			s.Run("--guard")
			s.Eventually(guardedSlots(s, target.Validating)).Should(BeEmpty())
			s.AwaitBundle(s.CA.PEM(), target.Validating)
		})
	}
}
