package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestChangesArriveByWatch(t *testing.T) {
	t.Parallel()
	forEachKind(t, func(s *kit.Scenario, kind *target.Kind) {
		s.Run()
		s.Deploy(s.Injection())
		s.AwaitFailure(v1alpha1.SourceNotFoundReason, "Secret ca", "create it")

		s.T.Log("the source arrives late")
		s.Deploy(s.Source(s.CA.PEM()))
		s.AwaitFailure(v1alpha1.TargetNotFoundReason)

		s.T.Log("the target arrives late")
		s.Deploy(s.Target(kind))
		s.AwaitReady("into 1 target")
		s.AwaitBundle(s.CA.PEM(), kind)

		s.T.Log("the source changes")
		next := testcert.NewCA("next")
		want := kit.PEM(s.CA, next)
		s.Deploy(s.Source(next.PEM() + s.CA.PEM()))
		s.AwaitBundle(want, kind)

		// From 1.31 on, an established CRD cannot lose a valid bundle.
		if kind != target.CRD || !since(31) {
			s.T.Log("the bundle is wiped")
			s.Overwrite(kind, "someone", "")
			s.AwaitBundle(want, kind)
		}

		s.T.Log("someone adds a certificate")
		s.Overwrite(kind, "someone", want+testcert.NewCA("intruder").PEM())
		s.AwaitBundle(want, kind)

		s.T.Log("the target is recreated")
		s.Delete(s.Target(kind))
		s.AwaitReady("into 0 targets")
		s.Deploy(s.Target(kind))
		s.AwaitBundle(want, kind)
	})
}

func TestANewWebhookEntryIsInjected(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Webhooks(target.Mutating, "a"), s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitReady()

	s.Deploy(s.Webhooks(target.Mutating, "new", "a", "last"))

	s.AwaitBundle(s.CA.PEM(), target.Mutating)
}

func TestAllKindsOfSourceAreMerged(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	text, binary, inline, later := testcert.NewCA("text"), testcert.NewCA("binary"), testcert.NewCA("inline"), testcert.NewCA("later")
	roots := func(pem string) string {
		return s.ConfigMap("roots", "ca.pem", pem) + "binaryData: {ca.der: " + base64Of(binary.Raw) + "}"
	}
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), roots(text.PEM()), s.Injection(fmt.Sprintf(
		"sources: [{secret: {name: ca}}, {configMap: {name: roots, key: ca.pem}}, {configMap: {name: roots, key: ca.der}}, {inline: %q}]",
		inline.PEM()+s.CA.PEM())))
	s.Run()
	s.AwaitReady("4 certificates")
	s.AwaitBundle(kit.PEM(s.CA, text, binary, inline), target.Validating)

	s.Deploy(roots(text.PEM() + later.PEM()))

	s.AwaitBundle(kit.PEM(s.CA, text, binary, inline, later), target.Validating)
}

func TestACertificateLeavesWhenItExpires(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Injection())
	s.Run()
	brief := testcert.NewCAUntil("brief", time.Now().Add(4*time.Second))
	s.Deploy(s.Source(s.CA.PEM() + brief.PEM()))
	s.AwaitBundle(kit.PEM(s.CA, brief), target.Validating)

	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.AwaitReady("1 expired certificate")
}

func TestSuspend(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitReady()

	s.Deploy(s.Injection("suspend: true"))
	s.Expect(kit.Kstatus(s.Await("main", meta.ReadyCondition, meta.SuspendedReason))).To(BeEquivalentTo("Current"))
	controller.Reset()
	s.Overwrite(target.Validating, "someone", "")
	s.RequestReconcile()
	s.Consistently(controller.TargetWrites).Should(BeEmpty())

	s.Deploy(s.Injection())
	s.AwaitReady()
	s.AwaitBundle(s.CA.PEM(), target.Validating)
}

func TestATargetFollowsItsLabel(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("targets: [{labelSelector: {matchLabels: {trust: "+s.Name+"}}}]"))
	s.Run()
	s.AwaitFailure(v1alpha1.TargetNotFoundReason)

	s.Kubectl("", "label", "validatingwebhookconfiguration", s.Name, "trust="+s.Name)
	s.AwaitReady("into 1 target")
	s.AwaitBundle(s.CA.PEM(), target.Validating)

	s.Kubectl("", "label", "validatingwebhookconfiguration", s.Name, "trust-")
	s.AwaitReady("into 0 targets")
}
