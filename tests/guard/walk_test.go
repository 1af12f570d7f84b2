//go:build long

package guard

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// walk is an app whose commits, CAs and controller change at random, while the API server keeps calling it.
type walk struct {
	*kit.Scenario
	random     *rand.Rand
	webhook    *kit.Webhook
	controller *kit.Controller
	// commit has the targets that were last deployed.
	commit string
	// source is the CA in the Secret, and sources has each that ever was.
	source  testcert.Cert
	sources []testcert.Cert
	dummy   testcert.Cert
}

const bothServices = "targets: [{service: widget-webhook}, {service: second}]"

func (w *walk) pick(options ...string) string { return options[w.random.IntN(len(options))] }

// app calls one of the Services, and has no caBundle, a placeholder, or a dummy CA.
func (w *walk) app(services ...string) kit.App {
	app := w.WithService(w.pick(services...))
	if value := w.pick("", "\n", w.dummy.PEM()); value != "" {
		return app.WithBundle(value)
	}
	return app
}

// deploy adds, moves and drops slots. A webhook that may move to these further Services is never called.
func (w *walk) deploy(further ...string) {
	selected := []string{"widget-webhook", "second"}
	hooks := []string{w.Header(target.Validating) + "webhooks:\n"}
	for i, name := range []string{w.pick("a", "renamed"), "b", "c"} {
		if app := w.app(selected...); i == 0 || w.random.IntN(3) > 0 {
			hooks = append(hooks, app.Webhook(name, app.ViaService("/admit")))
		}
	}
	idle := w.app(append(selected, further...)...)
	hooks = append(hooks, w.Part(1).Webhook("idle", idle.ViaService("/admit")))
	crd := w.app(selected...).Target(target.CRD)
	w.commit = kit.Docs(strings.Join(hooks, ""), w.pick(crd, crd, w.CRD("")))
	w.Deploy(w.commit)
}

func (w *walk) rotate() {
	w.source = testcert.NewCA(fmt.Sprint("source ", len(w.sources)))
	w.sources = append(w.sources, w.source)
	w.Deploy(w.Source(w.source.PEM()))
}

func (w *walk) suspend() {
	w.rest()
	w.Deploy(w.Injection(bothServices, "rotation: {overlap: 1h}", "suspend: true"))
	w.Eventually(w.Slots).WithArguments(target.Validating).ShouldNot(ContainElement(HaveField("Guarded()", true)))
	w.Deploy(w.Injection(bothServices, "rotation: {overlap: 1h}"))
	w.rest()
}

func (w *walk) kill() {
	if w.controller != nil {
		w.controller.Kill()
		w.controller = nil
	}
}

// rest waits until each selected slot trusts the source, and no CA that was none. Then the server takes the newest.
func (w *walk) rest() {
	if w.controller == nil {
		w.controller = w.Run("--guard")
	}
	w.Eventually(func(g Gomega) {
		sources, _ := bundle.Trusted(kit.PEM(w.sources...))
		for _, slot := range slices.Concat(w.Slots(target.Validating), w.Slots(target.CRD)) {
			if slot.Service.Name == "unselected" {
				g.Expect(slot.Guarded()).To(BeFalse(), slot.Name)
				continue
			}
			held, _ := bundle.Trusted(slot.Value())
			g.Expect(slot.Value()).To(ContainSubstring(w.source.PEM()), slot.Name)
			g.Expect(sources.Includes(held)).To(BeTrue(), "%s keeps a CA that no server needs", slot.Name)
			g.Expect(slot.Guarded() && slot.Intact()).To(BeTrue(), "%s has the mark %s", slot.Name, slot.Mark)
		}
	}).Should(Succeed())
	w.AwaitGuarded()
	w.controller.AwaitQuiet()
	w.serve()
}

func (w *walk) serve() {
	w.webhook.Serve(w.source.Issue(w.DNSName(), w.WithService("second").DNSName()).TLS())
}

// outcome is all that cagraft has left in the targets.
func (w *walk) outcome() (all []string) {
	for _, kind := range []*target.Kind{target.Validating, target.CRD} {
		t := w.Reduced(kind)
		all = slices.Concat(all, w.Values(kind), []string{string(t.Marks), fmt.Sprint(t.Claimed())})
	}
	return all
}

func TestARandomWalk(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newScenario(t)
			w := &walk{Scenario: s, random: rand.New(rand.NewPCG(seed, 25)), webhook: s.ServeWebhook(), dummy: testcert.NewCA("dummy")}
			w.rotate()
			w.serve()
			s.Deploy(s.WithService("second").Service(), s.Webhooks(target.Validating, "a"), s.CRD(""), s.Injection(bothServices, "rotation: {overlap: 1h}"))
			w.rest()
			admissions, conversions := s.StartTraffic(w.webhook), s.StartConversions()

			steps := map[string]func(){
				"deploy": func() { w.deploy("unselected") }, "rotate": w.rotate, "suspend": w.suspend, "kill": w.kill, "rest": w.rest,
			}
			for range 30 {
				step := w.pick("deploy", "deploy", "deploy", "deploy", "rotate", "suspend", "kill", "rest")
				t.Log(step)
				steps[step]()
			}
			w.deploy()
			w.rest()
			s.Expect(slices.Concat(admissions.Failures(), conversions.Failures())).To(BeEmpty())

			s.Deploy(s.Injection(bothServices))
			s.AwaitReady("1 certificate")
			w.rest()
			walked := w.outcome()
			s.Delete(w.commit)
			s.Deploy(w.commit)
			w.rest()
			s.Expect(walked).To(Equal(w.outcome()), "a first deploy of the last commit")
		})
	}
}
