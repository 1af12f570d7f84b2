//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func targetsAreCreatedAgain(l *life) {
	l.begin(l.placeholder(), l.keeper()).Failures()
	traffic := l.StartTraffic(l.webhook)
	l.commit(l.keeper(), l.placeholder().Target(target.CRD))
	l.AwaitReady("into 1 target")
	l.expectFilled(l.keeper(), l.For(l.placeholder()).Targets())
	l.expectCalls(traffic)
	l.Expect(l.StartTrafficToAllKinds(l.webhook).Failures()).To(BeEmpty())
}

func aCRDGainsItsFirstConversion(l *life) {
	without := kit.Docs(l.keeper(), l.CRD(""), l.Target(target.APIService), l.Target(target.Mutating), l.Target(target.Validating))
	l.commit(without)
	l.settle()
	traffic := l.StartConversions()
	l.expectFilled(l.keeper(), l.For(l.placeholder()).Targets())
	l.Eventually(l.webhook.Conversions.Load).Should(BeNumerically(">", 0))
	l.commit(without)
	l.Expect(l.Slots(target.CRD)).To(BeEmpty())
	l.expectCalls(traffic)
}

func slotsMoveToAnotherSelectedService(l *life) {
	second, keeper := l.placeholder().WithService("second"), l.keeper("targets: [{service: widget-webhook}, {service: second}]")
	l.webhook.Serve(l.CA.Issue(l.DNSName(), second.DNSName()).TLS())
	traffic := l.begin(l.placeholder(), keeper, second.Service())
	l.expectFilled(keeper, second.Service(), l.For(second).Targets())
	l.expectCalls(traffic)
}

func manyWebhooksAreRenamed(l *life) {
	manifests := func(prefix string) string {
		// Only the first is called, or each request would take 200 handshakes.
		hooks := []string{l.placeholder().Webhooks(target.Validating, prefix)}
		for i := range 199 {
			hooks = append(hooks, l.placeholder().Part(1).Webhook(fmt.Sprint(prefix, i), l.placeholder().ViaService("/admit")))
		}
		return kit.Docs(l.keeper(), strings.Join(hooks, ""), l.Target(target.CRD), l.Target(target.APIService), l.Target(target.Mutating))
	}
	l.commit(manifests("old"))
	l.settle()
	traffic := l.StartTrafficToAllKinds(l.webhook)
	l.expectFilled(manifests("new"))
	l.expectCalls(traffic)
}

func anAdoptedCAFollowsItsServer(l *life) {
	live := testcert.NewCA("live")
	l.webhook.Serve(live.Issue(l.DNSName()).TLS())
	l.commit(l.Targets())
	for _, kind := range target.BuiltIn {
		l.Overwrite(kind, "cainjector", live.PEM())
	}
	traffic := l.begin(l.App, l.keeper())
	rest := kit.Docs(l.keeper(), l.Target(target.CRD), l.Target(target.APIService), l.Target(target.Mutating))
	l.commit(rest, l.Webhooks(target.Validating, "a", "b", "c", "new"))
	l.awaitTrust(l.CA, live)
	l.expectCalls(traffic)

	traffic = l.StartTraffic(l.webhook)
	l.commit(rest)
	l.commit(rest, l.Webhooks(target.Validating, "a"))
	l.awaitTrust(l.CA, live)
	l.commit(rest, l.WithBundle("\n").Webhooks(target.Validating, "a"))
	l.awaitTrust(l.CA, live)
	l.expectCalls(traffic)
}

func aDummyCAGoes(l *life) {
	app := l.WithBundle(testcert.NewCA("dummy").PEM())
	l.commit(l.For(app).Targets())
	traffic := l.begin(app, l.keeper())
	l.awaitTrust(l.CA)

	l.T.Log("also when it has come back with a parting")
	l.commit(l.For(app).Targets())
	l.Eventually(l.Values).WithArguments(target.CRD).Should(HaveEach(ContainSubstring(*app.CABundle)))
	l.DeployAs("admin", l.keeper())
	l.awaitTrust(l.CA)
	l.expectCalls(traffic)
}

func anOperatorInjectsItsOwnCA(l *life) {
	manifests := l.For(l.WithBundle("")).Targets()
	l.commit(manifests)
	inject := func(cas ...testcert.Cert) {
		for _, kind := range target.BuiltIn {
			l.Overwrite(kind, "operator", kit.PEM(cas...))
			l.Eventually(l.Managers).WithArguments(kind).ShouldNot(ContainElement("operator"))
		}
		l.awaitTrust(cas...)
		l.settle()
	}
	l.DeployAs("admin", l.CAInjection("main", "targets: [{service: widget-webhook}]\nfieldOwnership: {takeOverFrom: [operator]}"))
	inject(l.CA)
	traffic := l.StartTrafficToAllKinds(l.webhook)
	l.commit(manifests, l.ConfigMap("next", "version", "2"))
	l.awaitTrust(l.CA)

	next := testcert.NewCA("next")
	inject(l.CA, next)
	l.commit(l.For(l.placeholder()).Targets())
	l.awaitTrust(l.CA, next)
	l.expectCalls(traffic)
}
