package integration

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestARetiringCAOutlivesARestartAndARecreatedTarget(t *testing.T) {
	t.Parallel()
	s, next := suite.New(t), testcert.NewCA("next")
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("rotation: {}"))
	controller := s.Run()
	s.AwaitReady()

	s.Deploy(s.Source(next.PEM()))
	before := s.AwaitReady("2 certificates").Status.Bundle
	s.Expect(before.Certificates).To(HaveExactElements(
		And(HaveField("Subject", "CN=next"), HaveField("RetiredAt", BeNil())),
		And(HaveField("Subject", "CN="+s.Name), HaveField("RemoveAt.Time", BeTemporally("~", time.Now().Add(24*time.Hour), time.Minute)))))
	controller.Shutdown()
	s.Delete(s.Target(target.Validating), s.Source(""))
	s.Deploy(s.Target(target.Validating))
	s.Run()

	s.AwaitBundle(kit.PEM(s.CA, next), target.Validating)
	after := s.AwaitFailure(v1alpha1.SourceNotFoundReason).Status.Bundle
	before.AdoptedFor = after.AdoptedFor // the recreated target has new slots
	s.Expect(after).To(Equal(before))

	t.Log("a lower overlap acts on it by a timer, even without a source")
	s.Deploy(s.Injection("rotation: {overlap: 3s}"))
	s.AwaitBundle(next.PEM(), target.Validating)
}

// The guide has users wait for this before they reissue a serving certificate.
func TestARequestIsAnsweredOnlyOnceTheNextCAIsInPlace(t *testing.T) {
	t.Parallel()
	s, next := suite.New(t), testcert.NewCA("next")
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("rotation: {}"))
	controller := s.Run()
	s.AwaitReady()
	controller.Intercept(func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
		if r.IsInjection() {
			time.Sleep(time.Second)
		}
		forward(w)
	})

	s.Deploy(s.Source(next.PEM()))
	s.RequestReconcile()

	s.Expect(s.Values(target.Validating)).To(HaveEach(ContainSubstring(next.PEM())))
}

func TestAdoption(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	old, later := testcert.NewCA("old"), testcert.NewCA("later")
	expired := testcert.NewCAUntil("expired", time.Now().Add(-time.Hour))
	onlyWebhooks := "targets: [{service: widget-webhook, kind: ValidatingWebhookConfiguration}, {service: widget-webhook, kind: MutatingWebhookConfiguration}]"
	s.Deploy(s.Targets(), s.Injection("rotation: {overlap: 1h}", onlyWebhooks))
	elsewhere := s.App
	elsewhere.Port = 2 // another server, which the adopted CA does not follow
	s.Deploy(elsewhere.Target(target.Mutating), elsewhere.Target(target.CRD))
	s.Overwrite(target.Validating, "cainjector", old.PEM()+expired.PEM())
	s.Overwrite(target.CRD, "cainjector", later.PEM())
	controller := s.Run()
	s.AwaitFailure(v1alpha1.SourceNotFoundReason)

	s.Deploy(s.Source(s.CA.PEM()))
	s.Expect(s.AwaitReady().Status.Bundle.Adopted).To(ConsistOf(And(HaveField("Subject", "CN=old"), HaveField("Slots", HaveLen(3)))))
	s.AwaitBundle(kit.PEM(s.CA, old), target.Validating)
	s.AwaitBundle(s.CA.PEM(), target.Mutating)

	t.Log("a restart keeps it, and adopts nothing new")
	controller.Shutdown()
	s.Overwrite(target.Validating, "someone", kit.PEM(s.CA, old, later))
	s.Overwrite(target.Mutating, "someone", kit.PEM(s.CA, old))
	s.Run()
	s.AwaitBundle(kit.PEM(s.CA, old), target.Validating)
	s.AwaitBundle(s.CA.PEM(), target.Mutating)

	t.Log("new targets are adopted from")
	s.Deploy(s.Injection("rotation: {overlap: 1h}"))
	s.AwaitBundle(kit.PEM(s.CA, later), target.CRD)
	s.AwaitBundle(s.CA.PEM(), target.Mutating, target.APIService)

	s.Deploy(s.Injection("rotation: {overlap: 2s}"))
	s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
	s.Eventually(func() []v1alpha1.AdoptedCertificate { return s.Get("main").Status.Bundle.Adopted }).Should(BeEmpty())
}
