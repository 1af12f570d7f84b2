//go:build e2e

package e2e

import (
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func aChartBringsItsOwnCAAndDropsItAgain(l *life) {
	traffic, own := l.begin(l.App, l.keeper()), testcert.NewCA("own")
	standalone := kit.Docs(l.For(l.WithBundle(own.PEM())).Targets(), l.Secret("own", own.PEM()))
	l.commit(standalone)
	l.awaitTrust(l.CA, own)
	l.expectCalls(traffic)

	l.T.Log("the server moves, and the next deploy settles it")
	traffic = l.StartTrafficToAllKinds(l.webhook)
	l.webhook.Serve(own.Issue(l.DNSName()).TLS())
	l.commit(standalone, l.ConfigMap("next", "version", "2"))
	l.awaitTrust(own)
	l.Expect(traffic.Failures()).To(BeEmpty())

	l.T.Log("back again, while the server still has the chart's certificate")
	l.commit(l.Targets(), l.keeper())
	l.awaitTrust(l.CA, own)
	l.Expect(l.StartTrafficToAllKinds(l.webhook).Failures()).To(BeEmpty())
}

func slotsMoveToAPublicURL(l *life) {
	l.webhook.ServeAtURL(l.Cluster.PublicCA.Issue().TLS())
	moved := kit.Docs(l.keeper(), l.Target(target.APIService), l.Target(target.Mutating), l.CRD(l.Conversion(l.ViaURL("/convert"))),
		l.Webhooks(target.Validating, "a")+l.Webhook("b", l.ViaURL("/admit")))
	for _, down := range []bool{false, true} {
		traffic := l.begin(l.App, l.keeper())
		l.controller.AwaitQuiet()
		if down {
			l.controller.Kill()
		}
		l.commit(moved)
		if down {
			l.run()
		}
		l.AwaitBundle("", target.CRD)
		l.Eventually(l.Values).WithArguments(target.Validating).Should(Equal([]string{l.CA.PEM(), ""}))
		traffic.AwaitSuccess()
		traffic.Failures() // the new server is probed before the bundle goes
		l.Expect(l.StartTrafficToAllKinds(l.webhook).Failures()).To(BeEmpty())
	}
}

func aSlotMovesToAPublicURLAsItsKeeperGoes(l *life) {
	l.webhook.ServeAtURL(l.Cluster.PublicCA.Issue().TLS())
	allowing := func(manifest string) string {
		return kit.WithMetadata(manifest, "annotations: {cagraft.dev/allowed-namespaces: "+l.Namespace+"}")
	}
	keeper, moved := l.keeper("targets: [{name: "+l.Name+"}]"), allowing(l.Header(target.Validating)+"webhooks:\n"+l.Webhook("a", l.ViaURL("/admit")))
	move, drop := func() { l.commit(moved) }, func() { l.Delete(keeper) }
	for _, steps := range [][]func(){{move, drop}, {drop, move}} {
		l.commit(allowing(l.Webhooks(target.Validating, "a")))
		l.DeployAs("admin", keeper)
		l.settle()
		for _, step := range steps {
			step()
			l.controller.AwaitQuiet()
		}
		l.AwaitBundle("", target.Validating)
		l.Expect(l.StartTraffic(l.webhook).Failures()).To(BeEmpty())
	}
}

func aServiceIsRenamedAlone(l *life) {
	traffic, renamed := l.begin(l.App, l.keeper()), l.WithService("renamed")
	rest := kit.Docs(renamed.Service(), l.Target(target.CRD), l.Target(target.APIService), l.Target(target.Mutating),
		l.Webhooks(target.Validating, "a", "c")+l.Webhook("b", renamed.ViaService("/admit")))
	l.commit(rest, l.keeper())
	slot := l.Name + " (" + kit.Hook("b") + ")"
	l.AwaitReady("1 slot that moved to Service "+l.Namespace+"/renamed", slot)
	l.Eventually(l.Events).Should(ContainElement(And(HavePrefix("Warning"), ContainSubstring(slot))))
	l.AwaitVerified(v1alpha1.NameMismatchReason, kit.Hook("b"))
	l.Expect(traffic.Failures()).NotTo(BeEmpty())

	l.webhook.Serve(l.CA.Issue(l.DNSName(), renamed.DNSName()).TLS())
	l.commit(rest, l.keeper("targets: [{service: widget-webhook}, {service: renamed}]"))
	l.Expect(conditions.GetMessage(l.AwaitVerified(v1alpha1.ServersTrustedReason), meta.ReadyCondition)).NotTo(ContainSubstring("Warning"))
	l.Expect(l.StartTrafficToAllKinds(l.webhook).Failures()).To(BeEmpty())
}

func theKeeperIsRemoved(l *life) {
	app := l.WithBundle("\n")
	manifests := kit.Docs(l.Target(target.CRD), l.Target(target.APIService), l.Target(target.Mutating), app.Target(target.Validating))
	l.commit(manifests)
	l.DeployAs("admin", l.keeper())
	l.settle()
	traffic := l.StartTrafficToAllKinds(l.webhook)
	l.Expect(l.Check("--strict").Code).To(BeZero())

	l.Delete(l.keeper())
	check := func(kind string) kit.Result { return l.Check("--strict", "--kind="+kind, "-o=json") }
	l.Eventually(check).WithArguments("crd").Should(And(HaveField("Code", Not(BeZero())),
		HaveField("Stdout", And(ContainSubstring("UnmanagedBundle"), Not(ContainSubstring("placeholder"))))))
	l.Eventually(check).WithArguments("validating").Should(HaveField("Stdout", ContainSubstring("The next deploy would write a placeholder")))
	l.Expect(traffic.Failures()).To(BeEmpty())
}
